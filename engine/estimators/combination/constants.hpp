#pragma once

// The combination's constants. None depends on the user's units. bench/tune_forecasts.py searches
// over those of type double, so each must stay on a line of its own.
namespace tauline::detail::combination {

// Sliding quantiles.

/// A level with fewer values beyond it than this is extrapolated.
inline constexpr double kTailValues = 1.8;

// Transforms of y.

/// The strong one is logarithmic beyond this share of the distance from low values to the median.
inline constexpr double kStrongUnit = 0.3;
/// The mild one is linear up to this many times the distance from low values to high ones.
inline constexpr double kMildUnit = 1.8;

// Seasonal profiles: how far one period moves a slot.

inline constexpr double kHourRate = 0.1;
inline constexpr double kDayRate = 0.2;
inline constexpr double kWeekRate = 0.3;
inline constexpr double kSlotErrorRate = 0.15;
inline constexpr double kProfileClip = 3;  // In mean absolute deviations of the slot.

// Autoregression.

inline constexpr double kFastRate = 0.3;
inline constexpr double kSlowRate = 0.04;
inline constexpr double kRegressionMemory = 2000;  // In records.
inline constexpr double kRidge = 3;
inline constexpr double kHuberThreshold = 0.5;  // In scales.
inline constexpr double kLeverageDamping = 0.02;

// The scale of its errors: running means of their size, at three rates.

inline constexpr double kFastScaleRate = 0.51;
inline constexpr double kSlowScaleRate = 0.03;
inline constexpr double kFastScaleWeight =
    0.7;  // This and the next are relative to the slow one's.
inline constexpr double kLongScaleWeight = 0.3;
inline constexpr double kErrorClip = 8;  // In scales.
/// The errors of a slot count half once it has had this many periods.
inline constexpr double kHourErrorPrior = 8;
inline constexpr double kDayErrorPrior = 4;

// Nearest neighbours.

inline constexpr double kBandwidth = 0.029;  // As a share of the range of recent values.
inline constexpr double kMeanDistanceWeight = 0.3;
inline constexpr double kCentreDistanceWeight = 0.5;
inline constexpr double kDistancePerRecord = 0.005;

// Weights of the members.

inline constexpr double kWeightMemory = 500;  // In records, at the median.
inline constexpr double kWeightRate = 2;
/// Records at which a profile steps by this many scales and deviations have weights of their own.
inline constexpr double kSeasonalStep = 4;
/// A regret is this share of the linearised loss's, and the rest of the loss's own.
inline constexpr double kGradientShare = 0.7;
/// Times the least variance of any member's regrets, this is added to each member's.
inline constexpr double kCommonVariance = 2;
/// How much it adds to a member's variance to lie nearer the median than others do just now.
inline constexpr double kDisagreementWeight = 0.03;
/// A member is kept within this many roots of its variance of the members' weighted median.
inline constexpr double kMemberClip = 10;
/// Forecasts whose horizons overlap err together, so this many count as about one for calibration.
inline constexpr double kIndependentOverlap = 16;
/// The shift in a level's log odds for each record of coverage error, at the median.
inline constexpr double kCalibrationRate = 0.045;
/// The modelled members may pass the others by this share of the range of recent values.
inline constexpr double kRangeMargin = 0.2;
/// Without predictors, the linear member may pass the naive ones by this share of their range.
inline constexpr double kLinearMargin = 0.5;

// Bursts. Both are distances beyond the recent values, in ranges of those.

inline constexpr double kBurstSurprise = 0.5;
inline constexpr double kMostSurprise = 100;

}  // namespace tauline::detail::combination
