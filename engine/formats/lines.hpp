#pragma once

#include <algorithm>
#include <string_view>

#include "util/text.hpp"

namespace tauline::formats {

/// Steps past the first line of a text that is not empty, and returns it trimmed.
inline std::string_view take_line(std::string_view& rest) {
  const std::size_t length = std::min(rest.find('\n'), rest.size() - 1) + 1;
  const std::string_view line = rest.substr(0, length);
  rest.remove_prefix(length);
  return trimmed(line);
}

}  // namespace tauline::formats
