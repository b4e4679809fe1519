#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The syntax of CSV: RFC 4180, with any delimiter and spaces allowed around quotes.
namespace tauline::formats {

struct Field {
  enum class End : std::uint8_t { kDelimiter, kLine, kBadQuote, kOpenQuote };

  std::string_view text;  ///< Inside the quotes, if any.
  End end;
  bool doubled_quotes = false;

  [[nodiscard]] std::string unescaped() const;
};

/// Reads the field at the start of `rest`, and steps past it and its delimiter or line break.
Field take_field(std::string_view& rest, char delimiter);

/// The length of the first record of `text`, with its line break. A record with a quote that is
/// wrong, or stays open too long, ends at its first line break. Returns 0 if more input is needed
/// to tell, which never happens if `complete`.
[[nodiscard]] std::size_t record_length(std::string_view text, char delimiter, bool complete);

/// The trimmed fields of one record.
[[nodiscard]] std::vector<std::string> split_record(std::string_view record, char delimiter);

}  // namespace tauline::formats
