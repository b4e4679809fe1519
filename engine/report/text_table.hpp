#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace tauline::report {

/// The cells of one line of a table.
using Line = std::vector<std::string>;

/// To this many significant digits, but a long whole number in full.
[[nodiscard]] std::string number(double value, int digits = 6);

/// The first `left` columns are aligned left and the others right. An empty line stays empty.
[[nodiscard]] std::string aligned(const std::vector<Line>& lines, std::size_t left);

}  // namespace tauline::report
