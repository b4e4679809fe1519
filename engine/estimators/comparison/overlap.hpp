#pragma once

#include <cstddef>
#include <vector>

#include "estimators/comparison/pooled_rows.hpp"

namespace tauline::detail {

/// Drops the rows that have a predictor outside the other side's range.
void trim_to_common_ranges(PooledRows& rows);

/// The rows of one region of the predictors, rising.
using Stratum = std::vector<std::size_t>;

/// Cuts the predictors into regions, each time where the sides are least alike. Returns those in
/// which both sides have rows.
[[nodiscard]] std::vector<Stratum> shared_strata(const PooledRows& rows);

/// Overlap weights (Li, Morgan and Zaslavsky): for each row, the other side's share of the weight
/// of its stratum, or 0 if it is in none. Under them both sides weigh the same in every stratum.
[[nodiscard]] std::vector<double> overlap_weights(const PooledRows& rows,
                                                  const std::vector<Stratum>& strata);

}  // namespace tauline::detail
