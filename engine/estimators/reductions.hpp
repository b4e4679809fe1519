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

}  // namespace tauline::detail
