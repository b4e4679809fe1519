#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

namespace tauline {

[[nodiscard]] constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
[[nodiscard]] std::string_view trimmed(std::string_view text);
[[nodiscard]] bool same_ignoring_case(std::string_view a, std::string_view b);
[[nodiscard]] inline bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
}
[[nodiscard]] bool is_utf8(std::string_view text);
/// Equal for texts that differ only in letter case or Unicode form.
[[nodiscard]] std::string folded(std::string_view text);

/// Empty, "NA", "null" and the like.
[[nodiscard]] bool means_missing(std::string_view text);

/// Users' text made safe for a terminal: control characters and bytes that are not UTF-8 become
/// escapes.
[[nodiscard]] std::string printable(std::string_view text);
/// printable(), shortened and in quotes, for a message.
[[nodiscard]] std::string in_quotes(std::string_view text);

/// The shortest text that reads back as `value`.
[[nodiscard]] std::string number_text(double value);

}  // namespace tauline
