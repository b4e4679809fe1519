#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// The forecaster's constants. None depends on the user's units: steps are in scales of the
// residual, along whitened predictors.
namespace tauline::detail::hyperparameters {

// Learners.

/// A learning rate: `fixed`, plus `decaying` times a rate that falls with the number of records.
struct Rate {
  double fixed = 0;
  double decaying = 0;
};

struct Learner {
  Rate intercept;
  Rate slopes;
  Rate features;
  bool from_centre = false;  ///< It predicts the distance of y from the centre's blend.
};

/// In both tables, learner kAveraged takes no steps. It is the running average of learner kPlain.
inline constexpr std::size_t kPlain = 0;
inline constexpr std::size_t kAveraged = 1;

// clang-format off
inline constexpr auto kCentreLearners = std::to_array<Learner>({
    // intercept   slopes       features
    {{0,     2},   {0,    2},   {0,    0}},    // Plain: best on a stationary stream.
    {{0,     0},   {0,    0},   {0,    0}},    // Averaged.
    {{0,     1},   {0,    1},   {0,    3}},    // Autoregressive.
    {{0.004, 1},   {0.01, 1},   {0.02, 4}},    // Slow drift.
    {{0.06,  0},   {0.1,  2},   {0.02, 1.5}},  // Fast drift.
    {{0.2,   0},   {1,    0},   {0,    0}},    // Fastest drift.
    {{3,     0},   {0.02, 1},   {0,    0}},    // Close to the last value.
    {{0.03,  0},   {0,    0},   {0.05, 2}},    // Ignores the predictors.
});

inline constexpr auto kLevelLearners = std::to_array<Learner>({
    // intercept   slopes       features     from_centre
    {{0,     1.5}, {0,    1.5}, {0,    0},   false},  // Plain.
    {{0,     0},   {0,    0},   {0,    0},   false},  // Averaged.
    {{0,     2},   {0,    0},   {0,    3},   true},   // An offset from the centre.
    {{0,     0.5}, {0,    1},   {0,    1.5}, true},   // An offset that depends on the predictors.
    {{0.005, 1.5}, {0.03, 1},   {0.03, 1},   true},   // The same, with drift.
    {{0.04,  0},   {0,    0},   {0.04, 0},   true},   // An offset with fast drift.
    {{0.01,  1},   {0.05, 1},   {0.01, 1},   false},  // Drift, without the centre.
    {{0.1,   1},   {0,    0},   {0,    0},   false},  // An intercept alone.
});
// clang-format on

/// Past this age rates stop decaying, so that every learner follows slow drift.
inline constexpr double kMaxDecayAge = 1 << 18;
inline constexpr std::uint64_t kMaxRecordsPerAverage = 128;
/// Scales, blends and calibration change once a tile. Early on they must change more often, so a
/// tile holds one record more for each so many records learned.
inline constexpr std::uint64_t kAgePerTileRecord = 4;

// Inputs.

inline constexpr double kMeanResidualRate = 0.2;
inline constexpr double kVolatilityRate = 0.6;
inline constexpr double kSlowVolatilityRate = 0.05;
/// A fast feature less this share of its slow counterpart is roughly uncorrelated with it.
inline constexpr double kDecorrelation = 0.7;
inline constexpr double kFeatureClip = 100;  // In scales.
inline constexpr double kMaxRelativeWeight = 16;
inline constexpr double kMaxMagnitude = 1e60;  // In units; its square is still finite.

// The blend.

inline constexpr double kBlendRate = 0.3;
inline constexpr double kBlendMemory = 600;  // In records, at the median.
/// A learner's loss stays within this of the best, so that it can regain weight quickly.
inline constexpr double kMaxExcessLoss = 60;
inline constexpr double kLossClip = 8;  // In scales.
/// Scales withstand outliers in as large a share of the records as the level does, divided by this.
inline constexpr double kScaleClip = 1.3;
/// In scales, however far out the level is. It holds for an outlier long after the last, and
/// within a run of them, where clips double anyway.
inline constexpr double kIsolatedScaleClip = 16;
inline constexpr double kMinScale = 1e-12;

// Calibration.

/// A forecast within this many units of a tied y becomes that y. Otherwise round-off would decide
/// on which side every tie falls.
inline constexpr double kTieTolerance = 1e-9;

// Bounds.

/// Without predictors, an extreme is a bound once this many records should have passed the
/// outermost level since.
inline constexpr double kBoundPatience = 3;
inline constexpr double kFarFromCentre = 4;  // In scales.
/// A y has settled once it has repeated so many times.
inline constexpr double kSettledRun = 16;

// Rare categories.

inline constexpr std::size_t kRecordsOfIndicator = 32;
inline constexpr std::size_t kRecordsOfSmallEffect = 4;

// Outliers in y.

/// In scales. It doubles with each consecutive innovation that it clips.
inline constexpr double kInnovationClip = 8;
/// In scales. Changes of y that stay below this mean that the scale came from outliers.
inline constexpr double kNegligibleChange = 1e-6;
/// The forecaster restarts after this many consecutive outliers or negligible changes.
inline constexpr double kRestartRun = 14;
/// A burst of outliers is unlearned if y returns within this many records...
inline constexpr std::uint64_t kLongestBurst = 256;
/// ...unless it began within this many of the one before.
inline constexpr std::uint64_t kRecordsBetweenBursts = 512;
/// It is over once so many tiles in a row end in a y that the state before it would expect.
inline constexpr std::uint64_t kCalmTiles = 6;
/// Outliers cluster once about kClustered have come within kClusterGap records of the one before.
inline constexpr std::uint64_t kClusterGap = 4;
inline constexpr double kClustered = 3;

// Outliers in x. Leverages are divided by the number of columns, so they average about 1.

inline constexpr double kMaxStepLeverage = 6;         // Steps are damped beyond this.
inline constexpr double kMaxCovarianceLeverage = 64;  // So is a row's weight in the covariance.
inline constexpr double kExtrapolationLimit = 1e4;
/// A y this many scales out may return as a lagged predictor, so it lowers the limit.
inline constexpr double kSpike = 100;
inline constexpr double kExtrapolationLimitAfterSpike = 12;
/// A record that confirms the slopes raises the limit towards this multiple of its leverage.
inline constexpr double kExtrapolationMargin = 1e3;

}  // namespace tauline::detail::hyperparameters
