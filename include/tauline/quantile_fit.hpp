#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tauline/detail/stream_batches.hpp"
#include "tauline/quantile_sketch.hpp"
#include "tauline/rows.hpp"

namespace tauline {

struct Interval {
  double lower;
  double upper;
  bool operator==(const Interval&) const = default;
};

/// The quantile regression of one level. Vectors have the intercept first, if there is one.
struct QuantileFit {
  double tau = 0.5;
  std::vector<double> coefficients;
  /// False for a column that is constant or collinear. Its coefficient is then 0.
  std::vector<bool> identified;
  /// From Powell's sandwich; past 256 records it is widened if they are correlated, in the order
  /// given. Empty if there are too few.
  std::vector<double> standard_errors;
  /// At 95% confidence. Empty until five records are expected beyond the level.
  std::vector<Interval> intervals;
  /// The summed pinball loss, plus the ridge penalty. Only exact fits have one; else it is 0.
  double objective = 0;
  /// False if the solver stopped before it had proved the coefficients optimal.
  bool converged = true;

  bool operator==(const QuantileFit&) const = default;
};

/// Solves the quantile-regression linear program (a quadratic one with a ridge) for each level, in
/// rising order: Frisch-Newton on a problem shrunk by Portnoy and Koenker's preprocessing, then
/// simplex steps to a vertex. Returns nothing if no record has weight.
[[nodiscard]] std::vector<QuantileFit> fit_quantiles(const Rows& rows, std::vector<double> taus,
                                                     RegressionOptions options = {});

/// The intercept-only fits, which are the sample quantiles; intervals come from the ranks around
/// each. They allow for correlated records if given the batches() of a LeastSquares without
/// predictors that took the same values.
[[nodiscard]] std::vector<QuantileFit> fit_intercepts(const QuantileSketch& sketch,
                                                      std::span<const double> taus,
                                                      const detail::StreamBatches& batches = {});

}  // namespace tauline
