// What the learners see: standardised records, and features of the records before them.
// kernel.cpp includes this once for each instruction set, so it has no include guard.

#include <array>
#include <cmath>

#include "estimators/forecaster/hyperparameters.hpp"
#include "estimators/forecaster/simd/products-inl.hpp"
#include "tauline/rows.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {

/// Divides the weights by their running mean, so that their unit does not matter.
HWY_INLINE void read_weights(const ForecasterState& state, const Rows& rows, std::size_t first,
                             Tile& tile) {
  RecordLanes(1.0).store(tile.weights);
  RecordLanes(1.0).store(tile.mean_weights);
  double mean = state.mean_weight;
  for (std::size_t i = 0; i < tile.count && (mean != 1 || !rows.weights().empty()); ++i) {
    const double weight = rows.weight(first + i);
    if (mean == 0) mean = weight;
    if (mean != weight) {
      mean += state.rates.scales *
              (std::min(weight, mean * hyperparameters::kMaxRelativeWeight) - mean);
      tile.weights[i] = std::min(weight / mean, hyperparameters::kMaxRelativeWeight);
    }
    tile.mean_weights[i] = mean;
  }
}

/// Reads `tile.count` records from `first` on, and converts them to the forecaster's units.
HWY_INLINE void read_records(const ForecasterState& state, const Rows& rows, std::size_t first,
                             Tile& tile) {
  const std::size_t count = tile.count;
  const RecordLanes raw_y = RecordLanes::gather(&rows.y()[first], 1, count);
  raw_y.store(tile.raw_y);
  clip((raw_y - state.origin) * (1 / state.unit), hyperparameters::kMaxMagnitude).store(tile.y);

  const double* const centre = state.preconditioner.centre.data();
  const double* const inverse_unit = state.preconditioner.inverse_unit.data();
  const std::span<PerRecord> out = tile.centred_x;
  const Rows own = rows;  // A local copy stays in registers across the stores.
  for (std::size_t j = 0; j < out.size(); ++j) {
    const RecordLanes raw = RecordLanes::gather(&own.x(first, j), own.row_stride(), count);
    clip(clip(raw - centre[j], kLargest) * inverse_unit[j], hyperparameters::kMaxMagnitude)
        .store(out[j]);
  }
  read_weights(state, rows, first, tile);
}

/// Features that are not given are zero. A record's features may use only the y before it.
HWY_INLINE void set_features(GroupWorkspace& group,
                             const std::array<RecordLanes, kFeatures>& features) {
  TAULINE_UNROLL for (std::size_t f = 0; f < kFeatures; ++f) features[f].store(group.features[f]);
}

/// The centre's features capture autocorrelation. `tile.averaged_fit` must be set.
HWY_INLINE void set_centre_features(const History& history, Tile& tile) {
  const double limit = hyperparameters::kFeatureClip * tile.scale;
  const RecordLanes y = tile.y;
  const RecordLanes residuals = clip(y - tile.averaged_fit, 2 * limit);
  const RecordLanes last = residuals.delayed(history.residual);
  const RecordLanes mean =
      moving_average(residuals, hyperparameters::kMeanResidualRate, history.mean_residual);
  const RecordLanes change = last - last.delayed(history.previous_residual);
  const RecordLanes fall_of_fit = clip(y.delayed(history.y) - last - tile.averaged_fit, limit);
  last.store(tile.last_residuals);
  mean.store(tile.mean_residuals);
  set_features(tile.centre,
               {last - (hyperparameters::kDecorrelation * mean), change, mean, fall_of_fit});
}

/// The levels' features capture changing variance. The centre's blend and innovations must be set.
HWY_INLINE void set_level_features(const History& history, Tile& tile) {
  const RecordLanes innovations = tile.innovations;
  const RecordLanes sizes = abs(innovations);
  const RecordLanes fast =
      moving_average(sizes, hyperparameters::kVolatilityRate, history.volatility);
  const RecordLanes slow =
      moving_average(sizes, hyperparameters::kSlowVolatilityRate, history.slow_volatility);
  const RecordLanes last = innovations.delayed(history.innovation);
  const RecordLanes drift = clip(RecordLanes(tile.ensembles[0].blend) - tile.averaged_fit,
                                 hyperparameters::kFeatureClip * tile.scale);
  fast.store(tile.volatilities);
  slow.store(tile.slow_volatilities);
  set_features(tile.levels, {fast - (hyperparameters::kDecorrelation * slow), slow, last, drift});
}

/// Keeps what the features of the next tile need.
HWY_INLINE void update_history(History& history, const Tile& tile) {
  const std::size_t last = tile.count - 1;
  const auto updated = [last](const PerRecord& means, double rate, double value) {
    return means[last] + (rate * (value - means[last]));
  };
  history.innovation = tile.innovations[last];
  history.y = tile.ensembles[0].blend[last] + history.innovation;
  history.previous_residual = tile.last_residuals[last];
  history.residual =
      clip(history.y - tile.averaged_fit[last], 2 * hyperparameters::kFeatureClip * tile.scale);
  history.mean_residual =
      updated(tile.mean_residuals, hyperparameters::kMeanResidualRate, history.residual);
  const double size = std::abs(history.innovation);
  history.volatility = updated(tile.volatilities, hyperparameters::kVolatilityRate, size);
  history.slow_volatility =
      updated(tile.slow_volatilities, hyperparameters::kSlowVolatilityRate, size);
}

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
