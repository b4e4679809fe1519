#pragma once

#include <vector>

#include "formula/plan.hpp"

namespace tauline {

/// The inputs that a question must bring: not y, the weight, or columns that only lags read.
[[nodiscard]] std::vector<Input> prediction_inputs(const Plan& plan);

}  // namespace tauline
