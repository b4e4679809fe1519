#include <algorithm>
#include <array>
#include <cmath>

#include "estimators/comparison/comparison.hpp"
#include "estimators/dependence.hpp"
#include "estimators/numeric.hpp"
#include "estimators/solver/uncertainty.hpp"

namespace tauline::detail {
namespace {

/// The quantile, and the values at `shift` below and above its level.
Quantile quantile_within(const QuantileSketch& sketch, double tau, double shift) {
  // The rank is rounded up, so the lower bound needs no such margin.
  const double upper = std::min(shifted_level(tau, shift) + (0.5 / sketch.weight()), 1.0);
  const std::vector<Quantile> found =
      sketch.quantiles(std::array{std::min(shifted_level(tau, -shift), tau), tau, upper});
  return {found[1].value, found[0].lower, found[2].upper};
}

double ratio_of(double after, double before) {
  if (after <= 0) return 0;
  return before > 0 ? saturate(after / before) : kLargest;
}

Change change_of_quantile(const Responses& before, const Responses& after, double tau,
                          std::size_t comparisons) {
  const double fewest = std::min(before.sketch->weight(), after.sketch->weight());
  if (fewest * std::min(tau, 1 - tau) < kMinRecordsBeyond) return {};
  const Dependence of_before = quantile_dependence(before.batches, tau);
  const Dependence of_after = quantile_dependence(after.batches, tau);
  const double before_variance = tau * (1 - tau) / before.sketch->weight();
  const double after_variance = tau * (1 - tau) / after.sketch->weight();
  const double freedom = combined(of_before, before_variance, of_after, after_variance).freedom;
  const double error_before = std::sqrt(before_variance * of_before.inflation);
  const double error_after = std::sqrt(after_variance * of_after.inflation);

  // The sides share the margin in levels that their difference needs. That takes no density, so
  // it holds with ties too.
  const auto bounds_for = [&](std::size_t count) {
    const double margin = simultaneous_critical_value(count, freedom) *
                          std::hypot(error_before, error_after) / (error_before + error_after);
    return std::pair(quantile_within(*before.sketch, tau, margin * error_before),
                     quantile_within(*after.sketch, tau, margin * error_after));
  };
  const auto [earlier, later] = bounds_for(1);
  const auto [wide_earlier, wide_later] = bounds_for(comparisons);
  const bool has_ratio = earlier.lower > 0 && later.lower >= 0;
  const auto contrast = [has_ratio](double a, double b) {
    return has_ratio ? ratio_of(a, b) : saturate(a - b);
  };
  return {has_ratio ? Change::Kind::kRatio : Change::Kind::kDifference,
          contrast(later.value, earlier.value),
          {contrast(later.lower, earlier.upper), contrast(later.upper, earlier.lower)},
          {contrast(wide_later.lower, wide_earlier.upper),
           contrast(wide_later.upper, wide_earlier.lower)}};
}

}  // namespace

Comparison compare_responses(const Responses& before, const Responses& after,
                             std::span<const double> taus, std::size_t comparisons) {
  Comparison result;
  for (const double tau : taus)
    result.levels.push_back(change_of_quantile(before, after, tau, comparisons));
  return result;
}

}  // namespace tauline::detail
