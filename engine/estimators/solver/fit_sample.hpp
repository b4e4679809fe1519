#pragma once

#include <optional>
#include <span>
#include <vector>

#include "estimators/dependence.hpp"
#include "tauline/quantile_fit.hpp"

namespace tauline::detail {

/// How the weights of some rows came about. Each span has a value for each row that has weight, or
/// none.
struct Sampling {
  /// The weights in the stream, if the rows also stand for records that were not kept.
  std::span<const double> own_weights;
  /// Factors within the weights that set a row's influence, and count no records. They need
  /// `own_weights`.
  std::span<const double> balancing;
  /// If not 0, another stream starts at this row. Correlation is then measured in each by itself,
  /// however few its rows.
  std::size_t second_stream = 0;
};

/// fit_quantiles() for a sample, in the order of its stream. The levels must be valid.
[[nodiscard]] std::vector<QuantileFit> fit_sample(const Rows& rows, std::span<const double> taus,
                                                  RegressionOptions options,
                                                  const Sampling& sampling, bool with_objective);

struct CoefficientEstimate {
  double value;
  double standard_error;
  double freedom;  ///< Of Student's t, for intervals at any confidence.
};

/// The last coefficient of a fit with an intercept. Every row must have some weight. Empty if it is
/// not identified, or there are too few records for an interval.
[[nodiscard]] std::optional<CoefficientEstimate> fit_last_coefficient(const Rows& rows, double tau,
                                                                      const Sampling& sampling);

}  // namespace tauline::detail
