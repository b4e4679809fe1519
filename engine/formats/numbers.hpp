#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tauline::formats {

/// The decimal mark of a file, if known.
enum class Decimal : std::uint8_t { kUnknown, kPoint, kComma };

/// Reads a trimmed cell: a number as programs or spreadsheets write it, or true or false. Throws
/// InputError for one such as "1,234" if the mark is not known.
[[nodiscard]] std::optional<double> parse_number(std::string_view cell, Decimal mark);

/// The mark that this cell proves, if it is a number that can be read only one way.
[[nodiscard]] Decimal decimal_shown_by(std::string_view cell);

}  // namespace tauline::formats
