#pragma once

#include <span>

namespace tauline::detail {

struct Extent {
  double min;
  double max;
  double mean;
};

/// `values` must not be empty. The mean does not overflow.
[[nodiscard]] Extent extent_of(std::span<const double> values);

/// The sum and the maximum of weight * |value - centre|.
struct WeightedDistances {
  double total;
  double largest;
};
[[nodiscard]] WeightedDistances weighted_distances(const double* values,
                                                   std::span<const double> weights, double centre);

}  // namespace tauline::detail
