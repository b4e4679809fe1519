#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tauline/detail/bounds.hpp"
#include "tauline/detail/preconditioner.hpp"

namespace tauline::detail {

/// The linear learners in each ensemble.
inline constexpr std::size_t kLearners = 8;
/// The inputs that a learner takes from recent records, besides the predictors.
inline constexpr std::size_t kFeatures = 4;

/// Doubles that are aligned for the widest vector.
template <std::size_t kSize>
struct alignas(64) LaneArray {
  constexpr auto& operator[](this auto& self, std::size_t i) { return self.lanes[i]; }
  bool operator==(const LaneArray&) const = default;
  void serialize(auto& archive) { archive(lanes); }

  std::array<double, kSize> lanes{};
};

/// Room for `kCount` values, padded to whole vectors.
template <std::size_t kCount>
using PaddedArray = LaneArray<(kCount + 7) / 8 * 8>;

using PerLearner = PaddedArray<kLearners>;
/// The centre's features, then the levels'.
using PerFeature = PaddedArray<2 * kFeatures>;

/// The learners of one level or of the centre, and their blend.
struct Ensemble {
  PerLearner intercept;
  std::array<PerLearner, kFeatures> feature_slopes;
  PerLearner scales;         // Running means of the clipped absolute residuals.
  PerLearner losses;         // Discounted, in scales, and relative to the best learner's.
  PerLearner blend_weights;  // They sum to 1.
  double tau = 0.5;
  double tail_factor = 1;     // 1 / sqrt(4 tau (1 - tau)): 1 at the median, larger in the tails.
  double scale = 1;           // The blend of `scales`.
  double coverage_error = 0;  // Records expected below the forecast, less those that fell below.

  bool operator==(const Ensemble&) const = default;
  void serialize(auto& archive) {
    archive(intercept, feature_slopes, scales, losses, blend_weights, tau, tail_factor, scale,
            coverage_error);
  }
};

/// What the forecaster keeps of the latest records. A residual is y less the prediction of the
/// centre's averaged learner; an innovation is y less the centre's blend. Both are clipped.
struct History {
  double y = 0;  // The centre's blend plus the innovation, so an outlier enters clipped.
  double residual = 0;
  double previous_residual = 0;
  double mean_residual = 0;
  double innovation = 0;
  double volatility = 1;  // This and the next are running means of the absolute innovation.
  double slow_volatility = 1;
  double outlier_run = 0;         // Consecutive clipped innovations of one sign, with that sign.
  double raw_y = 0;               // In the user's units.
  double tied_y = 0;              // The last raw y that came twice in a row.
  double negligible_changes = 0;  // Consecutive changes of y that were tiny beside the scale.
  double repeats = 0;             // Consecutive records whose y equals the one before.

  bool operator==(const History&) const = default;
  void serialize(auto& archive) {
    archive(y, residual, previous_residual, mean_residual, innovation, volatility, slow_volatility,
            outlier_run, raw_y, tied_y, negligible_changes, repeats);
  }
};

/// The current values of the rates that decay with the number of records.
struct DecayingRates {
  double slopes = 0;
  double intercepts = 0;  // Also for the slopes of the features.
  double scales = 0;
  double feature_squares = 0;
  double calibration = 0;

  bool operator==(const DecayingRates&) const = default;
  void serialize(auto& archive) {
    archive(slopes, intercepts, scales, feature_squares, calibration);
  }
};

/// A predictor that is nearly always `off`, and has had one other value.
struct Indicator {
  std::uint64_t column = 0;
  double off = 0;
  double on = 0;
  std::vector<double> effects;  // Sorted: y less the centre's blend with the indicator off.

  bool operator==(const Indicator&) const = default;
  void serialize(auto& archive) { archive(column, off, on, effects); }
};

/// The forecaster's state after its warm-up. It models (y - origin) / unit.
struct ForecasterState {
  PerFeature feature_squares;  // Running means.
  double origin = 0;
  double unit = 1;
  std::uint64_t age = 0;           // The records learned.
  std::uint64_t next_refresh = 0;  // The age at which rates and preconditioner are next updated.
  std::uint64_t averaged_at = 0;   // The age at which the averaged learners were last updated.
  std::uint64_t middle_level = 0;  // The index of the level nearest the median.
  std::uint64_t last_outlier = 0;  // The age at the last clipped innovation.
  std::uint64_t next_burst = 0;    // The age from which a burst of outliers counts as isolated.
  std::uint64_t calm_tiles = 0;    // In a row, since a burst began.
  double clustering = 0;           // A cumulative sum of the evidence that outliers come together.
  double mean_weight = 0;
  double extrapolation_limit = 0;  // The leverage beyond which predictors are shrunk.
  DecayingRates rates;
  History history;
  Bounds bounds;
  Preconditioner preconditioner;
  std::vector<Ensemble> ensembles;  // The centre, then each level.
  std::vector<PerLearner> slopes;   // One for each predictor, ensemble after ensemble.
  std::vector<Indicator> indicators;
  std::vector<ForecasterState> before_burst;  // One state while a burst may yet be undone.

  bool operator==(const ForecasterState&) const = default;
  void serialize(auto& archive) {
    archive(origin, unit, age, next_refresh, averaged_at, middle_level, mean_weight,
            extrapolation_limit, rates, history, feature_squares, preconditioner, ensembles, slopes,
            last_outlier, clustering, next_burst, calm_tiles, bounds, indicators, before_burst);
  }
};

}  // namespace tauline::detail
