#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tauline/detail/preconditioner.hpp"

namespace tauline::detail {

/// Learners of one level run side by side, one in each lane of a vector.
inline constexpr std::size_t kLearners = 8;
/// Inputs that a learner takes from the recent past, besides the predictors.
inline constexpr std::size_t kSignals = 4;

struct alignas(64) PerLearner {
  std::array<double, kLearners> lane{};
  bool operator==(const PerLearner&) const = default;
  void serialize(auto& archive) { archive(lane); }
};

/// The learners of one level, and their blend.
struct Ensemble {
  PerLearner intercept;
  std::array<PerLearner, kSignals> signal_slopes;
  PerLearner scales;  // Clipped running means of the absolute residuals.
  PerLearner losses;  // Discounted and clipped, in scales.
  PerLearner shares;  // Of the blend.
  double tau = 0.5;
  double rarity = 1;  // 1 at the median, and growing as the root of the odds towards the tails.
  double scale = 1;   // The blend of the scales.
  double debt = 0;    // Records that should have fallen below the forecast, less those that did.

  bool operator==(const Ensemble&) const = default;
  void serialize(auto& archive) {
    archive(intercept, signal_slopes, scales, losses, shares, tau, rarity, scale, debt);
  }
};

/// What the last few records say about the next. Outliers enter it clipped.
struct RecentPast {
  double y = 0;
  double error = 0;  // Against the steady line: the averaged learner of the centre.
  double error_before = 0;
  double mean_error = 0;
  double surprise = 0;  // Against the blended centre.
  double volatility = 1;
  double slow_volatility = 1;
  double run = 0;         // How many residuals in a row were clipped, with their sign.
  double raw_y = 0;       // In the user's units, as is the next.
  double repeated_y = 0;  // The last that came twice in a row.
  double calm = 0;        // How many changes of y in a row were nothing beside the scale.

  bool operator==(const RecentPast&) const = default;
  void serialize(auto& archive) {
    archive(y, error, error_before, mean_error, surprise, volatility, slow_volatility, run, raw_y,
            repeated_y, calm);
  }
};

/// The rates that fall with age.
struct Pace {
  double slopes = 0;
  double intercepts = 0;
  double scales = 0;
  double signals = 0;
  double debt = 0;

  bool operator==(const Pace&) const = default;
  void serialize(auto& archive) { archive(slopes, intercepts, scales, signals, debt); }
};

/// The forecaster's state once it has warmed up. It works on (y - origin) / unit.
struct Learners {
  PerLearner signal_squares;  // The centre's signals, then the levels'.
  double origin = 0;
  double unit = 1;
  std::uint64_t age = 0;
  std::uint64_t next_refresh = 0;
  std::uint64_t averaged_at = 0;
  std::uint64_t middle = 0;  // The level nearest the median.
  double mean_weight = 0;
  double reach = 0;  // The leverage, for each predictor, out to which slopes are trusted.
  Pace pace;
  RecentPast past;
  Preconditioner preconditioner;
  std::vector<Ensemble> ensembles;  // The centre, then each level.
  std::vector<PerLearner> slopes;   // Ensemble after ensemble.

  bool operator==(const Learners&) const = default;
  void serialize(auto& archive) {
    archive(origin, unit, age, next_refresh, averaged_at, middle, mean_weight, reach, pace, past,
            signal_squares, preconditioner, ensembles, slopes);
  }
};

}  // namespace tauline::detail
