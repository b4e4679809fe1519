#include "estimators/baseline/lack_of_fit.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "estimators/baseline/column_quantiles.hpp"
#include "estimators/solver/linear_algebra.hpp"

namespace tauline::detail {
namespace {

constexpr std::size_t kValuesForBins = 256;
// Pairs are tried among this many columns; a model with more is mostly categories.
constexpr std::size_t kMostPairedColumns = 24;
constexpr double kLogOfFalseAlarms = 7.6;
/// A bin needs this many records on the rarer side of the line before its score is about normal.
constexpr double kLeastExpected = 5;

/// The chi-squared value that `tests` statistics of these degrees of freedom all stay under.
double critical_value(double degrees, double tests) {
  const double rarity = kLogOfFalseAlarms + std::log(tests);
  return degrees + (1.25 * std::sqrt(degrees * rarity)) + (1.6 * rarity);
}

struct Subgradients {
  std::vector<double> values;
  std::vector<double> variances;
};

bool varies_with(const Subgradients& of_rows, std::span<const double> column,
                 const ColumnQuantiles& quantiles, double tau, double tests) {
  constexpr std::size_t kMostBins = 16;
  const double expected = static_cast<double>(column.size()) * std::min(tau, 1 - tau);
  const auto bins =
      static_cast<std::size_t>(std::clamp(expected / kLeastExpected, 3.0, double{kMostBins}));
  std::array<double, kMostBins> edges{};
  edges.fill(HUGE_VAL);
  for (std::size_t b = 1; b < bins; ++b)
    edges.at(b) = quantiles.at(static_cast<double>(b) / static_cast<double>(bins));
  std::array<double, kMostBins> sums{};
  std::array<double, kMostBins> variances{};
  for (std::size_t i = 0; i < column.size(); ++i) {
    std::size_t bin = 0;
    for (std::size_t step = kMostBins / 2; step > 0; step /= 2)
      bin += step * static_cast<std::size_t>(edges[bin + step] < column[i]);
    sums[bin] += of_rows.values[i];
    variances[bin] += of_rows.variances[i];
  }
  double statistic = 0;
  double degrees = 0;
  for (std::size_t b = 0; b < bins; ++b) {
    if (variances.at(b) == 0) continue;
    statistic += sums.at(b) * sums.at(b) / variances.at(b);
    ++degrees;
  }
  return statistic > critical_value(degrees, tests);
}

}  // namespace

bool lacks_fit(const TrainingRows& rows, std::span<const double> line, double tau) {
  const std::vector<double> on_line = values_of_line(line, rows.rows(line.size() - 1));
  Subgradients of_rows{std::vector<double>(rows.size()), std::vector<double>(rows.size())};
  const double heaviest = std::ranges::max(rows.weights);
  double variance = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double fitted = on_line[i];
    const double weight = rows.weights[i] / heaviest;
    const bool tied = std::abs(rows.y[i] - fitted) <= 1e-12 * std::abs(fitted);
    const double subgradient = tied ? 0 : weight * (tau - static_cast<double>(rows.y[i] < fitted));
    of_rows.values[i] = subgradient;
    // The larger of the two holds both for rare events and for a sample that favours them.
    of_rows.variances[i] = std::max(subgradient * subgradient, weight * weight * tau * (1 - tau));
    variance += of_rows.variances[i];
  }
  const auto columns = static_cast<double>(rows.columns + 1);
  std::vector<std::vector<double>> sides;
  // The line's own values come first: they show effects that multiply, as in Ramsey's RESET.
  for (std::size_t j = 0; j <= rows.columns; ++j) {
    const std::span<const double> column = j == 0 ? on_line : rows.column(j - 1);
    const ColumnQuantiles quantiles(column.size(), kValuesForBins,
                                    [column](std::size_t i) { return column[i]; });
    if (varies_with(of_rows, column, quantiles, tau, columns)) return true;
    if (j >= kMostPairedColumns) continue;
    const double median = quantiles.at(0.5);
    const bool above = median < quantiles.at(1);
    std::vector<double> side(rows.size());
    std::vector<double> signed_values(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const bool high = above ? column[i] > median : column[i] >= median;
      side[i] = high ? 1 : -1;
      signed_values[i] = side[i] * of_rows.values[i];
    }
    const double limit = std::sqrt(variance * critical_value(1, columns * columns / 2));
    if (std::ranges::any_of(
            sides, [&](const auto& other) { return std::abs(dot(other, signed_values)) > limit; }))
      return true;
    sides.push_back(std::move(side));
  }
  return false;
}

}  // namespace tauline::detail
