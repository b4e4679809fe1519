#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

namespace tauline {

/// Writes "tauline: " and the text as one line of standard error. Any thread may call it. A line
/// that cannot be written is dropped.
void log_text(std::string_view text) noexcept;

template <class... Values>
void log_line(fmt::format_string<Values...> format, Values&&... values) {
  log_text(fmt::format(format, std::forward<Values>(values)...));
}

}  // namespace tauline
