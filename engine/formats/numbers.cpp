#include "formats/numbers.hpp"

#include <absl/strings/ascii.h>
#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>

#include "formats/read_number.hpp"
#include "tauline/error.hpp"
#include "util/text.hpp"

namespace tauline::formats {
namespace {

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = fast_float::from_chars(text.begin(), text.end(), value);
  if (error == std::errc::invalid_argument || end != text.end()) return std::nullopt;
  return value;
}

/// Reads with this decimal mark. Digits before it may be in groups of three.
std::optional<double> parse_with(std::string_view text, char mark) {
  std::string plain;
  if (text.starts_with('-') || text.starts_with("\u2212")) plain = "-";
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text.starts_with("\u2212")) text.remove_prefix(3);
  const auto lead =
      static_cast<std::size_t>(std::ranges::find_if_not(text, is_digit) - text.begin());
  const bool may_group = lead >= 1 && lead <= 3 && text[0] != '0';
  plain += text.substr(0, lead);
  text.remove_prefix(lead);
  const std::array<std::string_view, 6> separators = {
      mark == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
  for (const std::string_view separator : separators) {
    while (may_group && text.starts_with(separator)) {
      const std::string_view rest = text.substr(separator.size());
      if (std::ranges::find_if_not(rest, is_digit) - rest.begin() != 3) return std::nullopt;
      plain += rest.substr(0, 3);
      text = rest.substr(3);
    }
  }
  if (text.starts_with(mark)) {
    plain += '.';
    text.remove_prefix(1);
  } else if (text.starts_with('.') || text.starts_with('-')) {
    return std::nullopt;
  }
  return parse_plain(plain.append(text));
}

}  // namespace

std::optional<double> parse_number(std::string_view cell, Decimal mark) {
  if (mark != Decimal::kComma) {
    if (double number = 0; !cell.empty() && read_number(cell, '.', number) == cell.end())
      return number;
    if (const auto plain = parse_plain(cell)) return plain;
  }
  if (same_ignoring_case(cell, "true")) return 1;
  if (same_ignoring_case(cell, "false")) return 0;
  if (std::ranges::none_of(cell, is_digit))
    return parse_plain(cell.substr(cell.starts_with('+') ? 1 : 0));
  if (absl::ascii_isalpha(static_cast<unsigned char>(cell[0]))) return std::nullopt;
  const std::optional<double> with_point = parse_with(cell, '.');
  const std::optional<double> with_comma = parse_with(cell, ',');
  if (mark == Decimal::kPoint) return with_point;
  if (mark == Decimal::kComma) return with_comma;
  if (with_point && with_comma && *with_point != *with_comma && cell.contains(',')) {
    throw InputError(fmt::format("{} could be {} or {}; give --decimal . or --decimal ,",
                                 in_quotes(cell), *with_point, *with_comma));
  }
  return with_point ? with_point : with_comma;
}

Decimal decimal_shown_by(std::string_view cell) {
  if (cell.find_first_of(".,") == std::string_view::npos) return Decimal::kUnknown;
  const bool point = parse_with(cell, '.').has_value();
  if (point == parse_with(cell, ',').has_value()) return Decimal::kUnknown;
  return point ? Decimal::kPoint : Decimal::kComma;
}

}  // namespace tauline::formats
