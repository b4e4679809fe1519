#pragma once

#include <cstddef>
#include <cstdint>

#include "tauline/detail/learners.hpp"

// The forecaster's constants. None has units: steps are in scales of the residual, along whitened
// predictors. docs/methods.md says what each learner is for.
namespace tauline::detail::recipe {

/// A rate is `fixed` plus `fading` times a pace that falls with age.
struct Rate {
  PerLearner fixed;
  PerLearner fading;
};

struct Team {
  Rate intercept;
  Rate slopes;
  Rate signals;
};

/// Learner 1 takes no steps: it is the running average of learner 0.
inline constexpr std::size_t kAveraged = 1;

// clang-format off
inline constexpr Team kCentre = {
    //               plain average dynamic  slow   quick  quickest  last value  no slopes
    .intercept = {{{     0,      0,      0, 0.004,   0.06,     0.2,          3,      0.03}},
                  {{     2,      0,      1,     1,      0,       0,          0,         0}}},
    .slopes    = {{{     0,      0,      0,  0.01,    0.1,       1,       0.02,         0}},
                  {{     2,      0,      1,     1,      2,       0,          1,         0}}},
    .signals   = {{{     0,      0,      0,  0.02,   0.02,       0,          0,      0.05}},
                  {{     0,      0,      3,     4,    1.5,       0,          0,         2}}}};

inline constexpr Team kLevel = {
    //               plain average  offset  tilted  quick   quick offset   own   no slopes
    .intercept = {{{     0,      0,      0,      0, 0.005,          0.04, 0.01,       0.1}},
                  {{   1.5,      0,      2,    0.5,   1.5,             0,    1,         1}}},
    .slopes    = {{{     0,      0,      0,      0,  0.03,             0, 0.05,         0}},
                  {{   1.5,      0,      0,      1,     1,             0,    1,         0}}},
    .signals   = {{{     0,      0,      0,      0,  0.03,          0.04, 0.01,         0}},
                  {{     0,      0,      3,    1.5,     1,             0,    1,         0}}}};
/// The learners of a level that forecast a distance from the centre.
inline constexpr PerLearner kFromCentre =
                  {{     0,      0,      1,      1,     1,             1,    0,         0}};
// clang-format on

/// Scales, debts and the blend change once for each tile. The youngest tiles are shorter, by this.
inline constexpr std::uint64_t kAgePerTileRecord = 4;
inline constexpr std::uint64_t kMostRecordsPerAverage = 128;

// How fast the running means among the signals move.
inline constexpr double kMeanErrorRate = 0.2;
inline constexpr double kVolatilityRate = 0.6;
inline constexpr double kSlowVolatilityRate = 0.05;

inline constexpr double kBlendEagerness = 0.3;
inline constexpr double kBlendMemory = 600;  // Records, at the median.
inline constexpr double kMostBehind = 60;    // A learner can always catch up from this loss.
inline constexpr double kLossClip = 8;

/// Scales withstand outliers in a share of the records up to the level's own, divided by this.
inline constexpr double kScaleClip = 1.3;
inline constexpr double kLeastScale = 1e-12;
inline constexpr double kSurpriseClip = 8;
inline constexpr double kSignalClip = 100;
/// The clip doubles with each residual in a row that it cuts; after this many, start afresh.
inline constexpr double kRunWhenLost = 14;
/// As many changes of y below this, in scales, mean that the scale came from junk.
inline constexpr double kCalm = 1e-6;

// Leverages, for each predictor.
inline constexpr double kFullStep = 6;     // Steps are damped beyond this.
inline constexpr double kFullWeight = 64;  // So is a row's say in the preconditioner.
inline constexpr double kNearReach = 12;
inline constexpr double kFarReach = 1e4;
/// Slopes that hold at some leverage are trusted this many times further.
inline constexpr double kReachBeyondProof = 1e3;
/// After a y this many scales out, slopes are trusted only nearby: it may return as a lag.
inline constexpr double kSpike = 100;

/// A forecast this near a repeated y, in units, is that y; else round-off would decide every tie.
inline constexpr double kTie = 1e-9;

inline constexpr double kMostRelativeWeight = 16;
inline constexpr double kFarthest = 1e60;  // In units; its square is still finite.

}  // namespace tauline::detail::recipe
