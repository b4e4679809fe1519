#pragma once

#include "tauline/detail/qr_factor.hpp"

namespace tauline::detail {

/// Returns the least-squares forecast of a record, and then adds it. `record` has its predictors
/// and then y.
double forecast_and_rotate(RunningFactor& factor, const double* record, double weight);

}  // namespace tauline::detail
