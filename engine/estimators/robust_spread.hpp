#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

#include "estimators/numeric.hpp"
#include "estimators/sorting.hpp"

namespace tauline::detail {

struct RobustSpread {
  double median;
  double spread;  ///< The median distance of the values that differ from the median; else 0.
  std::size_t differing;
};

/// The lower one. Sorts `values`, which for so few is quicker than selecting.
inline double median_of(std::vector<double>& values) {
  sort_values(values);
  return values[(values.size() - 1) / 2];
}

/// `values` must not be empty.
inline RobustSpread robust_spread(std::vector<double> values) {
  const double median = median_of(values);
  for (double& value : values) value = std::abs(saturate(value - median));
  std::erase(values, 0.0);
  return {median, values.empty() ? 0 : median_of(values), values.size()};
}

}  // namespace tauline::detail
