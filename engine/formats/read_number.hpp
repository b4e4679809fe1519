#pragma once

#include <fast_float/fast_float.h>

#include <bit>
#include <cstdint>
#include <string_view>

namespace tauline::formats {

/// Reads the number at the start of a text, if it starts with a digit after any minus. Returns its
/// end, or null.
inline const char* read_number(std::string_view text, char mark, double& number) {
  if (text.empty()) return nullptr;
  // Signs come at random, so a branch on one would often be mispredicted.
  const auto negative = static_cast<std::size_t>(text[0] == '-');
  text.remove_prefix(negative);
  if (text.empty() || text[0] < '0' || text[0] > '9') return nullptr;
  double size = 0;
  const fast_float::parse_options options(fast_float::chars_format::general, mark);
  const auto [end, error] =
      fast_float::from_chars_advanced(text.begin(), text.end(), size, options);
  number = std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) | (negative << 63U));
  return error == std::errc() ? end : nullptr;
}

}  // namespace tauline::formats
