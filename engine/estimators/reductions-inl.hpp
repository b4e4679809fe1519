// kernels.cpp includes this once for each instruction set, so it has no include guard.
// NOLINTBEGIN(misc-definitions-in-headers, misc-anonymous-namespace-in-header)

#include "estimators/reductions.hpp"

#include <cmath>

#include "estimators/numeric.hpp"
#include "estimators/validation.hpp"
#include "estimators/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {
namespace {

bool all_finite_kernel(std::span<const double> values) {
  // Only a finite value times zero is zero.
  auto zeros = all(0);
  std::size_t i = 0;
  for (; i + kLanes <= values.size(); i += kLanes) {
    zeros = hn::Or(zeros, load(&values[i]) * all(0));
  }
  bool finite = hn::AllTrue(kTag, zeros == all(0));
  for (; i < values.size(); ++i) finite = finite && std::isfinite(values[i]);
  return finite;
}

Extent extent_kernel(std::span<const double> values) {
  // Scaling by a power of two is exact, and keeps the sum in range.
  const double shrink = 1 / static_cast<double>(std::bit_ceil(values.size()));
  auto low = all(values[0]);
  auto high = low;
  auto sums = all(0);
  std::size_t i = 0;
  for (; i + kLanes <= values.size(); i += kLanes) {
    const auto value = load(&values[i]);
    low = hn::Min(low, value);
    high = hn::Max(high, value);
    sums += value * all(shrink);
  }
  double min = min_of(low);
  double max = max_of(high);
  double sum = sum_of(sums);
  for (; i < values.size(); ++i) {
    min = std::min(min, values[i]);
    max = std::max(max, values[i]);
    sum += values[i] * shrink;
  }
  return {min, max, clamp(sum / (static_cast<double>(values.size()) * shrink), min, max)};
}

WeightedDistances distances_kernel(const double* values, std::span<const double> weights,
                                   double centre) {
  Vector total = all(0);
  Vector largest = all(0);
  std::size_t i = 0;
  for (; i + kLanes <= weights.size(); i += kLanes) {
    const Vector distance = hn::Abs(load(values + i) - all(centre)) * load(&weights[i]);
    total += distance;
    largest = hn::Max(largest, distance);
  }
  WeightedDistances distances{sum_of(total), max_of(largest)};
  for (; i < weights.size(); ++i) {
    const double distance = std::abs(values[i] - centre) * weights[i];
    distances = {distances.total + distance, std::max(distances.largest, distance)};
  }
  return distances;
}

}  // namespace
}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauline::detail {

HWY_EXPORT(all_finite_kernel);
HWY_EXPORT(extent_kernel);
HWY_EXPORT(distances_kernel);

bool all_finite(std::span<const double> values) {
  return HWY_DYNAMIC_DISPATCH(all_finite_kernel)(values);
}

Extent extent_of(std::span<const double> values) {
  return HWY_DYNAMIC_DISPATCH(extent_kernel)(values);
}

WeightedDistances weighted_distances(const double* values, std::span<const double> weights,
                                     double centre) {
  return HWY_DYNAMIC_DISPATCH(distances_kernel)(values, weights, centre);
}

}  // namespace tauline::detail
#endif
// NOLINTEND(misc-definitions-in-headers, misc-anonymous-namespace-in-header)
