// From blends to forecasts, whose coverage matches their level and which never cross.
// kernel.cpp includes this once for each instruction set, so it has no include guard.

#include <algorithm>

#include "estimators/forecaster/hyperparameters.hpp"
#include "estimators/forecaster/simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {

/// The blend of ensemble `e` in the user's units, with an offset that corrects its coverage.
HWY_INLINE RecordLanes calibrated(const ForecasterState& state, const Tile& tile, std::size_t e) {
  const Ensemble& ensemble = state.ensembles[e];
  // Among ties a level's own scale falls to zero, so the centre's is a floor.
  const double scale = std::max(ensemble.scale, tile.scale);
  const double offset =
      ensemble.coverage_error * state.rates.calibration * scale * ensemble.tail_factor;
  const RecordLanes standardised = RecordLanes(tile.ensembles[e].blend) + offset;
  const RecordLanes value = clip((standardised * state.unit) + state.origin, kLargest);
  const double tied = state.history.tied_y;
  return if_less(abs(value - tied), hyperparameters::kTieTolerance * state.unit, tied, value);
}

/// Sets the forecasts, each bounded by its neighbour on the side of the median. Sorting instead
/// would let levels swap, and one level's coverage error would then steer another's forecast.
HWY_INLINE void calibrate(const ForecasterState& state, Tile& tile) {
  const std::span<EnsembleWorkspace> work = tile.ensembles;
  const std::size_t middle = state.middle_level + 1;
  calibrated(state, tile, middle).store(work[middle].forecasts);
  for (std::size_t e = middle - 1; e > 0; --e) {
    min(calibrated(state, tile, e), work[e + 1].forecasts).store(work[e].forecasts);
  }
  for (std::size_t e = middle + 1; e < work.size(); ++e) {
    max(calibrated(state, tile, e), work[e - 1].forecasts).store(work[e].forecasts);
  }
}

/// A y that equals its forecast may count on either side, so it takes the side that lessens the
/// error.
HWY_INLINE void update_coverage_error(Ensemble& ensemble, const RecordLanes& forecasts,
                                      const Tile& tile) {
  const RecordLanes errors = if_less(forecasts, tile.raw_y, ensemble.tau,
                                     if_less(tile.raw_y, forecasts, ensemble.tau - 1, 0.0));
  ensemble.coverage_error += (errors * tile.weights).sum();
  const RecordLanes ties = if_less(0.0, abs(errors), 0.0, tile.weights);
  if (ties.first_above(0) == kTile) return;
  const double tied = ties.sum();
  ensemble.coverage_error +=
      std::clamp(-ensemble.coverage_error, tied * (ensemble.tau - 1), tied * ensemble.tau);
}

/// Notes where y repeats exactly, and counts the changes that are negligible beside the scale.
HWY_INLINE void track_ties(ForecasterState& state, const Tile& tile) {
  History& history = state.history;
  const RecordLanes y = tile.raw_y;
  const RecordLanes changes = abs(y - y.delayed(history.raw_y));
  const double negligible = hyperparameters::kNegligibleChange * tile.scale * state.unit;
  history.raw_y = tile.raw_y[tile.count - 1];
  if (if_less(negligible, changes, 0.0, 1.0).first_above(0) >= tile.count) {
    history.negligible_changes = history.repeats = 0;
    return;
  }
  PerRecord change;
  changes.store(change);
  for (std::size_t i = 0; i < tile.count; ++i) {
    if (change[i] > negligible)
      history.negligible_changes = 0;
    else if (change[i] > 0)
      history.negligible_changes += 1;
    if (change[i] == 0) history.tied_y = tile.raw_y[i];
    history.repeats = change[i] == 0 ? history.repeats + 1 : 0;
  }
}

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
