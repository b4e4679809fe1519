#include "estimators/combination/sliding_quantiles.hpp"

#include <algorithm>
#include <cmath>

#include "estimators/combination/constants.hpp"
#include "estimators/combination/sorted_window.hpp"
#include "estimators/numeric.hpp"

namespace tauline::detail {
void SlidingQuantiles::add(double value, std::size_t capacity) {
  static_cast<void>(SortedInsertion(sorted_, ages_, value, capacity));
}

double SlidingQuantiles::quantile(double tau) const {
  if (sorted_.empty()) return 0;
  const auto count = static_cast<double>(size());
  const auto from_end = [&](double beyond) {
    const std::size_t rank = std::min(static_cast<std::size_t>(beyond), size() - 1);
    return sorted_[tau > 0.5 ? size() - 1 - rank : rank];
  };
  const double beyond = std::min(tau, 1 - tau) * count;
  const double enough = std::min(combination::kTailValues, count / 8);
  if (beyond >= enough) return from_end(beyond * (1 - 1e-12));
  const double edge = from_end(enough);
  const double slope = saturate(edge - from_end(4 * enough)) / std::log(4.0);
  return saturate(edge + (slope * std::log(enough / beyond)));
}

}  // namespace tauline::detail
