#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tauline/v1/ingest.pb.h"

namespace tauline::formats {

struct Header {
  std::string line;
  char delimiter;
  std::size_t end;       ///< Where the records start.
  bool is_json = false;  ///< It is no header: the lines before it were a title above JSON Lines.
};

/// Finds the first line that names every wanted column, with any usual delimiter or the one given.
/// Empty if more input is needed to tell. Throws InputError if there is none.
[[nodiscard]] std::optional<Header> find_header(std::string_view text, bool complete,
                                                std::span<const std::string> wanted,
                                                std::string_view delimiter);

[[nodiscard]] bool starts_with_header(std::string_view text, std::span<const std::string> wanted,
                                      std::string_view delimiter);

/// Learns from the wanted columns of a file what its decimal mark and date order are.
class CsvSniffer {
 public:
  CsvSniffer(const Header& header, std::span<const std::string> wanted);

  /// Looks at the next records, and fills in what they prove and `dialect` leaves open.
  void sniff(std::string_view records, v1::Dialect& dialect);

 private:
  std::vector<std::size_t> fields_;
  std::size_t width_;
  std::size_t rows_seen_ = 0;
  bool decimal_in_doubt_ = false;
  bool order_in_doubt_ = false;
};

}  // namespace tauline::formats
