// Keeps forecasts within the limits that y has always kept, and around a y that has settled.
// kernel.cpp includes this once for each instruction set, so it has no include guard.

#include <cmath>

#include "estimators/forecaster/hyperparameters.hpp"
#include "estimators/forecaster/simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {

/// The centre's blend in the user's units.
HWY_INLINE RecordLanes raw_centre(const ForecasterState& state, const Tile& tile) {
  return (RecordLanes(tile.ensembles[0].blend) * state.unit) + state.origin;
}

/// How far the centre must be from a value of y for the predictors to rule that value out.
HWY_INLINE double far_from_centre(const ForecasterState& state, const Tile& tile) {
  return tile.predictors == 0 ? HUGE_VAL
                              : hyperparameters::kFarFromCentre * tile.scale * state.unit;
}

/// The limit of `sign` times y. Predictors that point far beyond it may be new to the series, so
/// they lift it, unless it has held against them before.
HWY_INLINE RecordLanes limit_of(const UpperBound& bound, double sign, const ForecasterState& state,
                                const Tile& tile) {
  const double limit = bound.limit(state.bounds.records, state.bounds.patience);
  if (bound.censors() || limit == bound.sign_limit()) return limit;
  return if_less(limit + far_from_centre(state, tile), raw_centre(state, tile) * sign,
                 bound.sign_limit(), limit);
}

/// Puts a y that keeps repeating between the lower and the upper levels.
HWY_INLINE void enclose_settled_y(const ForecasterState& state, Tile& tile) {
  const double y = state.history.raw_y;
  const RecordLanes distance = abs(raw_centre(state, tile) - y);
  for (std::size_t e = 1; e < tile.ensembles.size(); ++e) {
    const RecordLanes forecasts = tile.ensembles[e].forecasts;
    RecordLanes enclosing = forecasts;
    if (state.ensembles[e].tau <= 0.5) enclosing = min(enclosing, y);
    if (state.ensembles[e].tau >= 0.5) enclosing = max(enclosing, y);
    if_less(distance, far_from_centre(state, tile), enclosing, forecasts)
        .store(tile.ensembles[e].forecasts);
  }
}

/// Keeps the order of the levels.
HWY_INLINE void bound_forecasts(const ForecasterState& state, Tile& tile) {
  if (state.history.repeats >= hyperparameters::kSettledRun) enclose_settled_y(state, tile);
  const RecordLanes lowest = 0.0 - limit_of(state.bounds.lower, -1, state, tile);
  const RecordLanes highest = limit_of(state.bounds.upper, 1, state, tile);
  for (EnsembleWorkspace& level : std::span(tile.ensembles).subspan(1)) {
    clamp(RecordLanes(level.forecasts), lowest, highest).store(level.forecasts);
  }
}

HWY_INLINE void update_bounds(ForecasterState& state, const Tile& tile) {
  Bounds& bounds = state.bounds;
  const RecordLanes y = tile.raw_y;
  const RecordLanes at_extreme =
      if_less(-bounds.lower.largest(), y, if_less(y, bounds.upper.largest(), 0.0, 1.0), 1.0);
  const std::size_t first = at_extreme.first_above(0);
  const std::uint64_t before = bounds.records;
  bounds.records += tile.count;
  if (first >= tile.count) return;
  PerRecord excess;
  (raw_centre(state, tile) - y).store(excess);
  const double far = far_from_centre(state, tile);
  for (std::size_t i = first; i < tile.count; ++i) {
    bounds.upper.add(tile.raw_y[i], before + i, excess[i] > far);
    bounds.lower.add(-tile.raw_y[i], before + i, -excess[i] > far);
  }
}

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
