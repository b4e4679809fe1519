#include "util/text.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/compile.h>
#include <fmt/format.h>
#include <simdjson.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

namespace tauline {

std::string_view trimmed(std::string_view text) {
  const auto blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  while (!text.empty() && (blank(text.front()) || text.starts_with(kNoBreakSpace))) {
    text.remove_prefix(blank(text.front()) ? 1 : 2);
  }
  while (!text.empty() && (blank(text.back()) || text.ends_with(kNoBreakSpace))) {
    text.remove_suffix(blank(text.back()) ? 1 : 2);
  }
  return text;
}

bool same_ignoring_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() && absl::EqualsIgnoreCase({a.data(), a.size()}, {b.data(), b.size()});
}

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text.data(), text.size()); }

std::string folded(std::string_view text) {
  const std::string terminated(text);
  if (is_ascii(text)) return absl::AsciiStrToLower(terminated);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> result(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(terminated.c_str())),
      std::free);
  return result ? reinterpret_cast<const char*>(result.get()) : terminated;
}

bool means_missing(std::string_view text) {
  constexpr std::array<std::string_view, 9> kSpellings = {"",    "NA", "N/A", "#N/A", "null",
                                                          "\\N", "-",  "?",   "."};
  return std::ranges::any_of(kSpellings, [text](std::string_view spelling) {
    return text.size() == spelling.size() && same_ignoring_case(text, spelling);
  });
}

std::string printable(std::string_view text) {
  const bool utf8 = is_utf8(text);
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // U+0080 to U+009F are control characters too.
    const bool high_control =
        utf8 && byte == 0xc2 && static_cast<unsigned char>(text[i + 1]) < 0xa0;
    if (high_control) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[++i]));
    } else if (byte < 0x20 || byte == 0x7f || (byte > 0x7f && !utf8)) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += text[i];
    }
  }
  return result;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  if (text.size() <= kLongest) return "'" + printable(text) + "'";
  std::size_t cut = kLongest;
  while (cut > 0 && (static_cast<unsigned char>(text[cut]) & 0xc0U) == 0x80) --cut;
  return "'" + printable(text.substr(0, cut)) + "...'";
}

std::string number_text(double value) { return fmt::format(FMT_COMPILE("{}"), value + 0.0); }

}  // namespace tauline
