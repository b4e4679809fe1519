// The directions of the steps: inputs times their inverse covariance, so that no input needs
// scaling. Features count as uncorrelated.
// kernel.cpp includes this once for each instruction set, so it has no include guard.

#include <array>

#include "estimators/forecaster/hyperparameters.hpp"
#include "estimators/forecaster/simd/products-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {

/// Each record's weight, damped if its leverage is high.
HWY_INLINE RecordLanes damped_weights(const Tile& tile, const RecordLanes& leverages) {
  if (leverages.first_above(hyperparameters::kMaxStepLeverage) == kTile) return tile.weights;
  return hyperparameters::kMaxStepLeverage / max(leverages, hyperparameters::kMaxStepLeverage) *
         tile.weights;
}

/// Also sets the leverages.
HWY_INLINE void set_slope_directions(const Preconditioner& preconditioner, Tile& tile) {
  const RecordLanes squared_distances =
      multiply_symmetric(preconditioner.inverse.data(), tile.centred_x, tile.directions.data());
  const double per_column = 1 / static_cast<double>(tile.predictors + 1);
  const RecordLanes leverages = max(squared_distances, 0.0) * per_column;
  leverages.store(tile.leverages);
  const RecordLanes weights = damped_weights(tile, leverages);
  for (PerRecord& direction : tile.directions) (weights * per_column * direction).store(direction);
  (weights * leverages).store(tile.slope_effects.own);
}

HWY_INLINE void set_feature_precisions(const ForecasterState& state, Tile& tile) {
  const FeatureLanes squares = state.feature_squares;
  (1.0 / mul_add(squares, kFeatures, 1e-30)).store(tile.feature_precisions);
}

/// `precisions` are those of the group's features.
HWY_INLINE void set_feature_directions(const Tile& tile, const double* precisions,
                                       GroupWorkspace& group) {
  std::array<RecordLanes, kFeatures> scaled;
  RecordLanes leverages = 0.0;
  TAULINE_UNROLL for (std::size_t f = 0; f < kFeatures; ++f) {
    scaled[f] = RecordLanes(group.features[f]) * precisions[f];
    leverages = mul_add(scaled[f], group.features[f], leverages);
  }
  const RecordLanes weights = damped_weights(tile, leverages);
  TAULINE_UNROLL for (std::size_t f = 0; f < kFeatures; ++f) {
    (scaled[f] * weights).store(group.feature_directions[f]);
  }
  (weights * leverages).store(group.feature_effects.own);
}

HWY_INLINE void update_feature_squares(ForecasterState& state, const Tile& tile) {
  const RecordLanes present = tile.present;
  std::array<RecordLanes, kFeatureLanes> squares{};
  TAULINE_UNROLL for (std::size_t f = 0; f < kFeatures; ++f) {
    squares[f] = tile.centre.features[f] * present * tile.centre.features[f];
    squares[kFeatures + f] = tile.levels.features[f] * present * tile.levels.features[f];
  }
  const FeatureLanes means = FeatureLanes::sums_of(squares) * (1 / static_cast<double>(tile.count));
  mul_add(means - state.feature_squares, tile.gain(state.rates.feature_squares),
          state.feature_squares)
      .store(state.feature_squares);
}

/// Adds the predictors to the preconditioner's moments. After the first records it takes ordinary
/// rows from one tile in four, at four times the weight, and rows of high leverage always.
HWY_INLINE void update_covariance(ForecasterState& state, const Tile& tile) {
  // Fibonacci hashing keeps the choice of tiles out of step with any season in the data.
  double ordinary = ((state.age / kTile) * 0x9e3779b97f4a7c15) >> 62U == 0 ? 4 : 0;
  if (state.age <= 32 * (tile.predictors + 1)) ordinary = 1;
  const RecordLanes leverages = tile.leverages;
  if (ordinary == 0 && leverages.first_above(hyperparameters::kMaxStepLeverage) >= tile.count)
    return;
  const RecordLanes damped = hyperparameters::kMaxCovarianceLeverage /
                             max(leverages, hyperparameters::kMaxCovarianceLeverage);
  const RecordLanes weights =
      if_less(hyperparameters::kMaxStepLeverage, leverages, damped, ordinary) * tile.present;
  Preconditioner& preconditioner = state.preconditioner;
  preconditioner.weight += weights.sum();
  add_moments(tile.centred_x, weights, preconditioner.sums.data(), preconditioner.products.data());
}

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
