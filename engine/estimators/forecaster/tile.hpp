#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#include "tauline/detail/forecaster_state.hpp"

namespace tauline::detail {

/// The most records in a tile: the consecutive records that are forecast and learned together.
inline constexpr std::size_t kTile = 8;

using PerRecord = LaneArray<kTile>;
/// Indexed by record, then by learner.
using PerRecordAndLearner = std::array<PerLearner, kTile>;

/// How steps move the predictions of a tile through one set of inputs, at a learning rate of 1.
struct StepEffects {
  PerRecord own;                           // Of a record's step on its own prediction.
  std::array<PerRecord, kTile - 1> later;  // [i][m]: of record i's step on record m's.
};

/// What the ensembles of a group share. The centre is one group, and all the levels are the other.
struct GroupWorkspace {
  std::array<PerRecord, kFeatures> features;
  std::array<PerRecord, kFeatures> feature_directions;  // Along which a step moves their slopes.
  StepEffects feature_effects;
  PerLearner intercept_rates, slope_rates, feature_rates;
  PerRecordAndLearner inverse_own_effects;  // The step that moves a record's prediction by 1.
  std::array<PerRecordAndLearner, kTile - 1> later_effects;  // [i][m], through all inputs.
};

struct EnsembleWorkspace {
  PerRecordAndLearner predictions, steps;
  PerRecord blend;
  PerRecord forecasts;  // Calibrated, in the user's units. The centre has none.
};

/// The forecasts of a tile of records, with the intermediate values that learning needs. Values are
/// in the forecaster's units unless they are raw. Lanes from `count` on hold no record.
struct Tile {
  void resize_for(const ForecasterState& state) {
    predictors = state.preconditioner.size();
    centred_x.resize(predictors);
    shrunk_x.resize(predictors);
    directions.resize(predictors);
    ensembles.resize(state.ensembles.size());
  }

  /// How far a running mean moves towards the tile's mean, if one record moves it by `rate`.
  [[nodiscard]] double gain(double rate) const {
    const auto records = static_cast<double>(count);
    return std::min(records * rate / (1 + (0.5 * (records - 1) * rate)), 0.9);
  }

  PerRecord raw_y, y;
  PerRecord weights;       // Relative to their running mean.
  PerRecord mean_weights;  // That mean, after each record.
  PerRecord present;       // 1 for a record, 0 for an unused lane. Set only for learning.
  PerRecord leverages;     // Divided by the number of columns.
  PerRecord shrinkage;     // The factor from `centred_x` to `x`.
  PerRecord averaged_fit;  // The predictions of the centre's averaged learner.
  PerRecord innovations;
  // The history as it was before each record.
  PerRecord last_residuals, mean_residuals, volatilities, slow_volatilities;
  PerFeature feature_precisions;
  StepEffects slope_effects;
  GroupWorkspace centre, levels;

  std::vector<PerRecord> centred_x, shrunk_x;
  const PerRecord* x = nullptr;       // Whichever of those two the slopes apply to.
  std::vector<PerRecord> directions;  // Along which a step moves the slopes.
  std::vector<EnsembleWorkspace> ensembles;

  std::size_t predictors = 0;
  std::size_t count = 0;
  double scale = 1;           // The centre's, before it learns from this tile.
  double clip_factor = 1;     // Widens the clips during a run of outliers.
  double max_scale_clip = 0;  // Limits what a residual does to a scale.
  bool ends_in_outlier = false;
  bool complete = false;  // No later record can join the tile.
};

}  // namespace tauline::detail
