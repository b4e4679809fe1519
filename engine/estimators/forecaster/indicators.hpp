#pragma once

#include <cstddef>

#include "tauline/detail/forecaster_state.hpp"
#include "tauline/rows.hpp"

// Subgradient steps are sized by the usual residual, so they would take hundreds of records to
// learn a rare category that lies far from the rest. Its indicator's slopes are set from the
// sample quantiles of its first records instead.
namespace tauline::detail {

/// Starts to follow the near-constant predictors that vary in this record for the first time.
/// Call it before update_units().
void find_indicators(ForecasterState& state, const Rows& record);

/// Sets the slopes of the indicators that are on in this record. Call it after update_units().
void fit_indicators(ForecasterState& state, const Rows& record);

}  // namespace tauline::detail
