#pragma once

#include <cstddef>
#include <vector>

namespace tauline {

inline constexpr std::size_t kMaxLevels = 99;

/// Returns the levels in rising order, each once. Throws std::invalid_argument unless there are
/// 1 to kMaxLevels, each strictly between 0 and 1.
[[nodiscard]] std::vector<double> checked_levels(std::vector<double> taus);

/// The loss whose expectation is least at the tau-quantile; `residual` is y minus the forecast.
[[nodiscard]] constexpr double pinball_loss(double residual, double tau) {
  const double above = tau * residual;
  const double below = (tau - 1) * residual;
  return above > below ? above : below;
}

}  // namespace tauline
