#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

#include "estimators/forecaster/hyperparameters.hpp"
#include "tauline/detail/forecaster_state.hpp"
#include "tauline/rows.hpp"

// The changes to a forecaster's state that happen between tiles, and only now and then.
namespace tauline::detail {

/// Sets up the ensembles. The units and the preconditioner must be set.
void initialise(ForecasterState& state, std::span<const double> taus);
/// Lowers the decaying rates, and updates the preconditioner's centre and inverse.
void refresh(ForecasterState& state);
/// Appends a predictor that has been zero so far.
void widen(ForecasterState& state);

/// The first row in which a near-constant predictor varies, or the number of rows.
[[nodiscard]] std::size_t first_variation(const ForecasterState& state, const Rows& rows);
/// Takes units for near-constant predictors from such a row, and zeroes the slopes of those whose
/// unit changes.
void update_units(ForecasterState& state, const Rows& rows, std::size_t row);

/// True once y has been on another scale for so long that restarting is faster than adapting.
[[nodiscard]] inline bool needs_restart(const ForecasterState& state) {
  const History& history = state.history;
  return !std::isfinite(history.y) ||
         std::max(std::abs(history.outlier_run), history.negligible_changes) >=
             hyperparameters::kRestartRun;
}

}  // namespace tauline::detail
