#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "estimators/comparison/comparison.hpp"
#include "estimators/comparison/overlap.hpp"
#include "estimators/comparison/spline_basis.hpp"
#include "estimators/numeric.hpp"
#include "estimators/solver/fit_sample.hpp"
#include "estimators/solver/uncertainty.hpp"
#include "tauline/detail/random.hpp"

namespace tauline::detail {
namespace {

constexpr double kRecordsBeyondPerColumn = 8;
constexpr double kMostExtraColumns = 40;
/// With this many rows, sides whose ranges do not meet have no overlap; with fewer it may be
/// chance.
constexpr std::size_t kRowsToShowRange = 10;

/// The least gap between two values; infinite if all are equal.
double least_gap(std::span<const double> values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  double gap = HUGE_VAL;
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i] > sorted[i - 1]) gap = std::min(gap, sorted[i] - sorted[i - 1]);
  }
  return gap;
}

/// If both sides are rounded to the same step, spreads each y evenly over its step (Machado and
/// Santos Silva). Otherwise a fit would rest on a tie, and seem certain. Zeros stay.
void dither(PooledRows& rows) {
  const double step = least_gap(rows.of_side(rows.y, 0));
  if (!(std::abs(least_gap(rows.of_side(rows.y, 1)) - step) < 1e-6 * step)) return;
  Random random;
  for (double& y : rows.y)
    y = saturate(y + (std::min(step, std::abs(y)) * (random.uniform() - 0.5)));
}

/// The least size of a value that is not zero; the largest double if there is none.
double least_magnitude(std::span<const double> values) {
  double least = kLargest;
  for (const double value : values) least = value == 0 ? least : std::min(least, std::abs(value));
  return least;
}

/// Quantiles survive a logarithm. Values that have none go below all others.
std::vector<double> logarithms_of(std::vector<double> values) {
  const double floor = std::log(least_magnitude(values)) - 1;
  for (double& value : values) value = value > 0 ? std::log(value) : floor;
  return values;
}

/// The overlap weights for a ratio at this level, or none if it has no ratio. A stratum whose
/// quantile is not positive says nothing about one.
std::vector<double> weights_for_ratio(const PooledRows& rows, const std::vector<Stratum>& strata,
                                      std::vector<double> balancing, double tau) {
  double whole = 0;
  double kept = 0;
  std::array<double, 2> kept_not_positive{};
  for (const Stratum& stratum : strata) {
    double weight = 0;
    std::array<double, 2> not_positive{};
    for (const std::size_t row : stratum) {
      weight += rows.weights[row] * balancing[row];
      if (rows.y[row] <= 0) not_positive[rows.side_of(row)] += rows.weights[row] * balancing[row];
    }
    whole += weight;
    if (not_positive[0] + not_positive[1] >= tau * weight) {
      for (const std::size_t row : stratum) balancing[row] = 0;
      continue;
    }
    kept += weight;
    kept_not_positive[0] += not_positive[0];
    kept_not_positive[1] += not_positive[1];
  }
  // Each side has half of the weight.
  if (kept < whole / 2 || std::ranges::max(kept_not_positive) >= 0.9 * tau * kept / 2) return {};
  return balancing;
}

/// The coefficient of the side in a quantile regression of y on a basis of the predictors.
std::optional<CoefficientEstimate> shift_between_sides(PooledRows rows,
                                                       std::span<const double> all_balancing,
                                                       double tau) {
  std::vector<std::size_t> kept;
  std::vector<double> balancing;
  std::vector<double> weights;
  double variance = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double weight = rows.weights[i] * all_balancing[i];
    if (weight < kMinWeight) continue;
    kept.push_back(i);
    balancing.push_back(all_balancing[i]);
    weights.push_back(std::min(weight, kMaxWeight));
    variance += weight * weight / std::max(rows.own_weights[i], 1.0);
  }
  rows.keep(kept);
  if (rows.first_after == 0 || rows.first_after == rows.size()) return std::nullopt;
  const double total = std::reduce(weights.begin(), weights.end());
  const double records = total * total / variance;
  const double beyond = records * std::min(tau, 1 - tau);

  const SplineBasis basis(rows.x);
  const auto linear = static_cast<double>(basis.linear_columns());
  if (beyond < (2 * kMinRecordsBeyond) + (linear / 2)) return std::nullopt;
  const double extra =
      std::min({(beyond / kRecordsBeyondPerColumn) - linear,
                std::sqrt(static_cast<double>(rows.size())) / 3, kMostExtraColumns});
  std::vector<double> x = basis.columns(static_cast<std::size_t>(std::max(extra, 0.0)));
  x.insert(x.end(), rows.first_after, 0);
  x.insert(x.end(), rows.size() - rows.first_after, 1);
  return fit_last_coefficient(Rows::by_column(x, rows.y, weights), tau,
                              {rows.own_weights, balancing, rows.first_after});
}

Change change_at_equal_predictors(PooledRows rows, const std::vector<Stratum>& strata,
                                  const std::vector<double>& balancing, double tau,
                                  std::size_t comparisons) {
  const std::vector<double> for_ratio = weights_for_ratio(rows, strata, balancing, tau);
  const bool has_ratio = !for_ratio.empty();
  // The solver breaks ties by a jitter, which is no change.
  const double negligible = 1e-9 * (has_ratio ? 1 : least_magnitude(rows.y));
  if (has_ratio) rows.y = logarithms_of(std::move(rows.y));
  const auto shift = shift_between_sides(std::move(rows), has_ratio ? for_ratio : balancing, tau);
  if (!shift) return {};
  const auto at = [&](double errors) {
    double value = shift->value + (errors * shift->standard_error);
    if (std::abs(value) < negligible) value = 0;
    return narrow(has_ratio ? std::exp(value) : value);
  };
  const auto interval_for = [&](std::size_t count) {
    const double errors = simultaneous_critical_value(count, shift->freedom);
    return Interval{at(-errors), at(errors)};
  };
  return {has_ratio ? Change::Kind::kRatio : Change::Kind::kDifference, at(0), interval_for(1),
          interval_for(comparisons)};
}

}  // namespace

Comparison compare_samples(const RowSample& before, const RowSample& after,
                           std::span<const double> taus, std::size_t comparisons) {
  PooledRows rows(before, after);
  const std::array totals = {rows.weight_of(0), rows.weight_of(1)};
  const std::size_t fewest = std::min(rows.first_after, rows.size() - rows.first_after);
  trim_to_common_ranges(rows);
  const std::vector<Stratum> strata = shared_strata(rows);
  if (strata.empty()) {
    const auto kind =
        fewest < kRowsToShowRange ? Change::Kind::kTooFewRecords : Change::Kind::kNoOverlap;
    return {0, 0, std::vector(taus.size(), Change{kind})};
  }
  const std::vector<double> balancing = overlap_weights(rows, strata);
  std::array<double, 2> shared{};
  for (std::size_t i = 0; i < rows.size(); ++i)
    shared[rows.side_of(i)] += balancing[i] > 0 ? rows.weights[i] : 0;
  Comparison result{std::min(shared[0] / totals[0], 1.0), std::min(shared[1] / totals[1], 1.0)};
  dither(rows);
  for (const double tau : taus)
    result.levels.push_back(change_at_equal_predictors(rows, strata, balancing, tau, comparisons));
  return result;
}

}  // namespace tauline::detail
