#pragma once

#include <string>

#include "tauline/v1/comparison.pb.h"

namespace tauline::report {

/// For a terminal: a line for each key and level, with what changed first.
[[nodiscard]] std::string comparison_table(const v1::Comparison& comparison);

}  // namespace tauline::report
