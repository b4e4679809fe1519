#pragma once

#include <optional>
#include <span>

#include "estimators/solver/problem.hpp"

namespace tauline::detail {

inline constexpr double kNormal95 = 1.959963984540054;
/// With fewer records beyond a level, no interval can be trusted.
inline constexpr double kMinRecordsBeyond = 5;

struct Uncertainty {
  Matrix covariance;  ///< Of gamma.
  bool supports_intervals = false;
};

/// Powell's sandwich. If the rows are a sample, `own_weights` holds the weights that they had in
/// the stream, and the covariance includes the sampling error. Empty if there are too few rows.
[[nodiscard]] std::optional<Uncertainty> estimate_uncertainty(const Problem& problem,
                                                              const Solution& solution, double tau,
                                                              std::span<const double> own_weights);

}  // namespace tauline::detail
