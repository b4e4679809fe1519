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

/// Forecasts and learns records until they end or the learners are lost. Returns how many.
std::size_t learn(Learners& learners, const Rows& rows, double* forecasts, double* importances);
/// Forecasts the first record without learning it.
void forecast(const Learners& learners, const Rows& row, double* forecasts);

// Run now and then, in upkeep.cpp.

/// Sets up the ensembles and learns the first records. The units must be set.
void start_learning(Learners& learners, std::span<const double> taus, const Rows& first);
/// Slows the pace, and brings the preconditioner up to date.
void refresh(Learners& learners);
/// Looks for predictors that vary for the first time. Returns true if their units changed.
bool settle_units(Learners& learners, const Rows& rows, std::size_t row);
void widen(Learners& learners);

/// True once y has been on another scale for so long that starting afresh is the quicker way.
[[nodiscard]] inline bool is_lost(const Learners& learners) {
  return !std::isfinite(learners.past.y) ||
         std::max(std::abs(learners.past.run), learners.past.calm) >= recipe::kRunWhenLost;
}

}  // namespace tauline::detail
