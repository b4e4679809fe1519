#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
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

/// Call for each outlier, with the age that it brings.
void note_outlier(ForecasterState& state, std::uint64_t age);
/// Call before learning an outlier that follows another. Keeps a copy of the state if they begin an
/// isolated burst. Bursts that recur are part of the distribution, and are learned for good.
void note_burst(ForecasterState& state);
/// Returns to that copy.
void undo_burst(ForecasterState& state);
/// Forgets all but the bounds of y and the clustering of outliers.
void restart(ForecasterState& state);

/// The first row in which a near-constant predictor or an indicator varies, or the number of rows.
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
