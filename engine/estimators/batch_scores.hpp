#pragma once

#include <span>

#include "estimators/batch_sums.hpp"
#include "tauline/detail/factor_checkpoints.hpp"
#include "tauline/rows.hpp"

// The scores of a least-squares fit: weight times residual times each column, summed over
// consecutive batches of records. They are in the units of `factor`.
// `solution` holds the coefficients of its standardised columns.
namespace tauline::detail {

[[nodiscard]] BatchSums batch_scores(const QrFactor& factor, std::span<const double> solution,
                                     const Rows& rows);

/// The batches end at each checkpoint, and the last at `whole`, which has no ridge.
[[nodiscard]] BatchSums batch_scores(const QrFactor& factor, std::span<const double> solution,
                                     const FactorCheckpoints& checkpoints, const QrFactor& whole);

}  // namespace tauline::detail
