#pragma once

#include <span>
#include <vector>

#include "tauline/quantile_fit.hpp"

namespace tauline::detail {

/// fit_quantiles() for a sample whose weights also stand for the records that were not kept.
/// `own_weights` are those that the rows of some weight had in the stream; empty if they are the
/// same. The levels must be valid.
[[nodiscard]] std::vector<QuantileFit> fit_sample(const Rows& rows, std::span<const double> taus,
                                                  RegressionOptions options,
                                                  std::span<const double> own_weights,
                                                  bool with_objective);

}  // namespace tauline::detail
