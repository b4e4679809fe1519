// How much each record says about the coefficients, which is what a RowSample samples by.
// kernel.cpp includes this once for each instruction set, so it has no include guard.

#include <cmath>

#include "estimators/forecaster/hyperparameters.hpp"
#include "estimators/forecaster/simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {

/// The size of each record's subgradient at the averaged learners (Wang and Ma, 2021). It is large
/// at a high leverage, and where y is near or beyond an outer level.
HWY_INLINE RecordLanes importances_of(const ForecasterState& state, const Tile& tile) {
  const double margin = 0.25 * tile.scale;
  RecordLanes square = 0.0;
  for (std::size_t e = 1; e < tile.ensembles.size(); ++e) {
    const Ensemble& ensemble = state.ensembles[e];
    const PerRecordAndLearner& predictions = tile.ensembles[e].predictions;
    const RecordLanes averaged = RecordLanes::generate(
        [&predictions](std::size_t i) { return predictions[i][hyperparameters::kAveraged]; });
    const RecordLanes outwards = (tile.y - averaged) * std::copysign(1.0, ensemble.tau - 0.5);
    square = square + if_less(-margin, outwards, ensemble.tail_factor * ensemble.tail_factor, 0.0);
  }
  const double per_level = 1 / static_cast<double>(tile.ensembles.size() - 1);
  return sqrt((0.2 + RecordLanes(tile.leverages)) * mul_add(square, 2 * per_level, 0.5));
}

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
