#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// The usual CSV, many fields at a time: where they end, and those that are short decimals.
namespace tauline::formats {

[[nodiscard]] std::size_t count_line_breaks(std::string_view text);

/// Every delimiter and line break of a text, quoted or not.
class FieldIndex {
 public:
  /// What comes before a line.
  struct Counts {
    std::uint32_t fields;
    std::uint32_t quotes;
  };

  /// The text must outlive this, and be under 4 GiB.
  void build(std::string_view text, char delimiter);

  [[nodiscard]] std::size_t lines() const { return line_count_; }
  /// There is one more of these than there are lines.
  [[nodiscard]] Counts before(std::size_t line) const { return lines_[line]; }
  [[nodiscard]] const char* start(std::size_t field) const { return text_ + starts_[field]; }
  [[nodiscard]] std::string_view field(std::size_t field) const {
    return {start(field), start(field + 1) - 1};
  }

  /// Bytes that read_decimals() reads before the end of each field, even of a shorter one.
  static constexpr std::size_t kWindow = 16;
  /// Sets out[i] to the value of field firsts[i] + column, correctly rounded, if that is at most
  /// kWindow bytes of sign, digits and mark; else to NaN. A carriage return may follow if `last`.
  /// Returns false if any is NaN. `out` needs room for a multiple of 8.
  bool read_decimals(std::span<const std::uint32_t> firsts, std::size_t column, bool last,
                     char mark, double* out) const;

 private:
  const char* text_ = nullptr;
  std::vector<std::uint32_t> starts_;
  std::vector<Counts> lines_;
  std::size_t line_count_ = 0;
};

}  // namespace tauline::formats
