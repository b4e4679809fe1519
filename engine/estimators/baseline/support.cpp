#include "tauline/detail/support.hpp"

#include <algorithm>
#include <ranges>

#include "estimators/baseline/column_quantiles.hpp"
#include "estimators/numeric.hpp"
#include "estimators/solver/linear_algebra.hpp"

namespace tauline::detail {
namespace {

// In shares of a column's range.
constexpr double kMargin = 0.02;
constexpr double kWideGap = 0.25;
constexpr double kLeverageMargin = 1.5;
constexpr std::size_t kRowsForLeverage = 2048;

}  // namespace

Support::Support(const Rows& rows) {
  const std::size_t columns = rows.predictors();
  for (std::size_t j = 0; j < columns; ++j) {
    const ColumnQuantiles values(rows.size(), rows.size(),
                                 [&](std::size_t i) { return rows.x(i, j); });
    Interval range{values.at(0.0005), values.at(0.9995)};
    if (range.lower == range.upper) range = {values.at(0), values.at(1)};
    ranges_.push_back(range);
    const double width = saturate(range.upper - range.lower);
    const auto near = [width](double a, double b) { return b - a <= kWideGap * width; };
    std::vector<Interval>& covered = covered_.emplace_back();
    for (const auto cluster : values.sorted() | std::views::chunk_by(near))
      covered.push_back({cluster.front() - (kMargin * width), cluster.back() + (kMargin * width)});
  }
  if (columns < 2) return;

  const std::size_t size = std::min(rows.size(), kRowsForLeverage);
  std::vector<std::vector<double>> subset(size, std::vector<double>(columns));
  means_.resize(columns);
  Matrix covariance(columns);
  const double share = 1 / static_cast<double>(size);
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = 0; j < columns; ++j) subset[i][j] = rows.x(i * rows.size() / size, j);
    const std::vector<double> z = standardised(subset[i]);
    add_scaled(means_, share, z);
    for (std::size_t j = 0; j < columns; ++j)
      add_scaled(std::span(covariance.values).subspan(j * columns, columns), share * z[j], z);
  }
  for (std::size_t j = 0; j < columns; ++j) {
    add_scaled(std::span(covariance.values).subspan(j * columns, columns), -means_[j], means_);
    covariance[j, j] += kMargin * kMargin;  // Collinear columns may part by about the margin.
  }
  precision_ = inverse_of(std::move(covariance)).values;
  for (const std::vector<double>& x : subset)
    most_leverage_ = std::max(most_leverage_, leverage(x));
}

std::vector<double> Support::standardised(std::span<const double> x) const {
  std::vector<double> z(x.size());
  for (std::size_t j = 0; j < z.size(); ++j) {
    const auto [lower, upper] = ranges_[j];
    if (upper > lower)
      z[j] = ((clamp(x[j], lower, upper) / 2) - (lower / 2)) / ((upper / 2) - (lower / 2));
  }
  return z;
}

double Support::leverage(std::span<const double> x) const {
  std::vector<double> z = standardised(x);
  add_scaled(z, -1, means_);
  double sum = 0;
  for (std::size_t j = 0; j < z.size(); ++j)
    sum += z[j] * dot(std::span(precision_).subspan(j * z.size(), z.size()), z);
  return sum;
}

bool Support::contains(std::span<const double> x) const {
  for (const auto& [value, covered] : std::views::zip(x, covered_)) {
    const auto holds = [value](Interval part) {
      return value >= part.lower && value <= part.upper;
    };
    if (std::ranges::none_of(covered, holds)) return false;
  }
  return precision_.empty() || leverage(x) <= kLeverageMargin * most_leverage_;
}

}  // namespace tauline::detail
