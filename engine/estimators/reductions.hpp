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

/// Of weight times distance from the centre.
struct Pulls {
  double total;
  double largest;
};
[[nodiscard]] Pulls pulls_of(const double* values, std::span<const double> weights, double centre);

}  // namespace tauline::detail
