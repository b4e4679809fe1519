#pragma once

#include <absl/strings/str_replace.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <string>
#include <string_view>

#include "tauline/model.hpp"

// Cells of CSV. Each is followed by a comma.
namespace tauline::report {

inline void append_text(std::string_view text, std::string& out) {
  // A spreadsheet would run these as formulas.
  const bool formula = text.find_first_of("=+-@\t\r") == 0 &&
                       (text[0] != '-' || text.find_first_not_of("0123456789.", 1) != text.npos);
  if (!formula && text.find_first_of(",;\t\"\r\n") == std::string_view::npos) {
    out.append(text) += ',';
    return;
  }
  out += formula ? "\"'" : "\"";
  out += absl::StrReplaceAll(std::string(text), {{"\"", "\"\""}});
  out += "\",";
}

/// NaN makes an empty cell.
inline void append_number(double value, std::string& out) {
  std::array<char, 32> digits;  // NOLINT(*-member-init)
  char* end =
      std::isnan(value) ? digits.data() : fmt::format_to(digits.data(), FMT_COMPILE("{}"), value);
  *end++ = ',';
  out.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
}

[[nodiscard]] inline std::string key_header(const Model& model) {
  std::string header;
  for (const std::string& column : model.by) append_text(column, header);
  return header;
}

}  // namespace tauline::report
