#pragma once

#include <optional>
#include <span>
#include <vector>

#include "estimators/dependence.hpp"
#include "estimators/solver/fit_sample.hpp"
#include "estimators/solver/problem.hpp"

namespace tauline::detail {

/// With fewer records beyond a level, no interval can be trusted.
inline constexpr double kMinRecordsBeyond = 5;

/// Vectors have an entry for each contrast.
struct Uncertainty {
  std::vector<double> variances;       ///< If the records were independent.
  std::vector<Dependence> dependence;  ///< Empty if it was not measured.
  /// The degrees of freedom that the estimate of the density leaves the variances.
  double freedom = 0;
  bool supports_intervals = false;
};

/// Powell's sandwich for each row of `contrasts` times gamma. If the rows are a sample, it includes
/// the sampling error. Empty if there are too few rows.
[[nodiscard]] std::optional<Uncertainty> estimate_uncertainty(const Problem& problem,
                                                              const Solution& solution, double tau,
                                                              const Matrix& contrasts,
                                                              const Sampling& sampling);

}  // namespace tauline::detail
