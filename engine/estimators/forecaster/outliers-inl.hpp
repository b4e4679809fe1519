// Limits on what an outlier in y or in the predictors can do to later forecasts.
// kernel.cpp includes this once for each instruction set, so it has no include guard.

#include <algorithm>
#include <cmath>

#include "estimators/forecaster/hyperparameters.hpp"
#include "estimators/forecaster/simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {

/// Sets how many of the `available` records the tile takes. During a run of outliers it takes one,
/// and the clips widen with each, so that a lasting jump in y is followed.
HWY_INLINE void start_tile(const ForecasterState& state, std::size_t available, Tile& tile) {
  const double run = std::abs(state.history.outlier_run);
  const std::size_t capacity =
      run > 1 ? 1 : std::min(kTile, 1 + (state.age / hyperparameters::kAgePerTileRecord));
  tile.count = std::min(capacity, available);
  tile.complete = tile.count == capacity;
  tile.clip_factor = run > 1 ? std::exp2(run - 1) : 1;
  const bool isolated = state.age > state.last_outlier + hyperparameters::kRecordsBetweenBursts;
  tile.max_scale_clip = isolated || run > 0 ? hyperparameters::kIsolatedScaleClip : HUGE_VAL;
  tile.scale = state.ensembles[0].scale;
}

/// Sets the innovations, and ends the tile at the first that is clipped: the features of the
/// records after it were built from its unclipped y.
HWY_INLINE void clip_innovations(Tile& tile) {
  const RecordLanes innovations = RecordLanes(tile.y) - tile.ensembles[0].blend;
  const double limit = hyperparameters::kInnovationClip * tile.scale * tile.clip_factor;
  const std::size_t outlier = abs(innovations).first_above(limit);
  tile.ends_in_outlier = outlier < tile.count;
  if (tile.ends_in_outlier) {
    tile.count = outlier + 1;
    tile.complete = true;
  }
  clip(innovations, limit).store(tile.innovations);
}

/// Whether the tile is one more outlier on the side of the record before it.
HWY_INLINE bool continues_outlier_run(const History& history, const Tile& tile) {
  return tile.ends_in_outlier && tile.count == 1 && history.outlier_run * tile.innovations[0] > 0;
}

HWY_INLINE void update_outlier_run(History& history, const Tile& tile) {
  const double innovation = tile.innovations[tile.count - 1];
  const double before = continues_outlier_run(history, tile) ? history.outlier_run : 0;
  history.outlier_run = tile.ends_in_outlier ? before + std::copysign(1.0, innovation) : 0;
}

/// Sets `tile.x`: the predictors, shrunk towards their centre where their leverage is over `limit`.
HWY_INLINE void limit_extrapolation(double limit, Tile& tile) {
  const RecordLanes leverages = tile.leverages;
  if (leverages.first_above(limit) == kTile) [[likely]] {
    RecordLanes(1.0).store(tile.shrinkage);
    tile.x = tile.centred_x.data();
    return;
  }
  const RecordLanes shrinkage = sqrt(limit / max(leverages, limit));
  shrinkage.store(tile.shrinkage);
  for (std::size_t j = 0; j < tile.predictors; ++j) {
    (tile.centred_x[j] * shrinkage).store(tile.shrunk_x[j]);
  }
  tile.x = tile.shrunk_x.data();
}

/// Lowers the limit after a spike in y. Raises it after a record of high leverage whose y the
/// slopes predict much better in full than shrunk.
HWY_INLINE void update_extrapolation_limit(ForecasterState& state, const Tile& tile) {
  constexpr double kLowest = hyperparameters::kExtrapolationLimitAfterSpike;
  if (!tile.ends_in_outlier && RecordLanes(tile.leverages).first_above(kLowest) == kTile) return;
  double& limit = state.extrapolation_limit;
  const double intercept = state.ensembles[0].intercept[hyperparameters::kAveraged];
  for (std::size_t i = 0; i < tile.count; ++i) {
    const double error = tile.y[i] - tile.ensembles[0].blend[i];
    const double leverage = tile.leverages[i];
    if (leverage <= kLowest) {
      if (std::abs(error) > hyperparameters::kSpike * tile.scale) limit = kLowest;
      continue;
    }
    const double slope_term = (tile.averaged_fit[i] - intercept) / tile.shrinkage[i];
    const auto error_at = [&](double shrinkage) {
      return std::abs(error - (slope_term * (shrinkage - tile.shrinkage[i])));
    };
    if (2 * error_at(1) < error_at(std::sqrt(kLowest / leverage))) {
      const double target = std::max(hyperparameters::kExtrapolationLimit,
                                     hyperparameters::kExtrapolationMargin * leverage);
      limit = std::max(limit, std::min(target, limit * 8));
    }
  }
}

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
