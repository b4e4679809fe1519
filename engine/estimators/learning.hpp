#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

#include "estimators/recipe.hpp"
#include "tauline/detail/learners.hpp"
#include "tauline/rows.hpp"

namespace tauline::detail {

// Run for every record, in learning.cpp.

/// Records are learned a tile of up to this many at a time.
inline constexpr std::size_t kTile = kLearners;

/// What becomes of the last records if they leave their tile unfinished.
enum class Remainder : std::uint8_t { kLeave, kLearn };

/// Forecasts and learns records of some weight, and returns how many it learned. It stops early if
/// the learners are lost. Records that it leaves must come first in the next call.
std::size_t learn(Learners& learners, const Rows& rows, Remainder remainder, double* forecasts,
                  double* importances);
/// Forecasts the last record without learning it. The others are those that learn() left.
void forecast(const Learners& learners, const Rows& rows, double* forecasts);

// Run now and then, in upkeep.cpp.

/// Sets up the ensembles and learns the first records. The units must be set.
void start_learning(Learners& learners, std::span<const double> taus, const Rows& first);
/// Slows the pace, and brings the preconditioner up to date.
void refresh(Learners& learners);
/// The first record in which a predictor that has hardly varied does so; else the number of
/// records.
[[nodiscard]] std::size_t first_sighting(const Learners& learners, const Rows& rows);
/// Takes the units of those predictors from such a record.
void settle_units(Learners& learners, const Rows& rows, std::size_t row);
void widen(Learners& learners);

/// True once y has been on another scale for so long that starting afresh is the quicker way.
[[nodiscard]] inline bool is_lost(const Learners& learners) {
  return !std::isfinite(learners.past.y) ||
         std::max(std::abs(learners.past.run), learners.past.calm) >= recipe::kRunWhenLost;
}

}  // namespace tauline::detail
