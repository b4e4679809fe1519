#include "estimators/solver/uncertainty.hpp"

#include <array>
#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

#include "estimators/sorting.hpp"
#include "estimators/validation.hpp"
#include "tauline/quantile_sketch.hpp"

namespace tauline::detail {
namespace {

constexpr std::size_t kMaxRowsToSort = 20'000;

/// The residuals within a band of levels around the fit. Rows that the fit was made to pass through
/// would overstate the density, and are left out.
struct Band {
  std::vector<std::size_t> rows;
  double width = 0;
};

/// The residuals at two levels; empty if none has weight.
std::vector<double> quantiles_of(const Problem& problem, const AlignedVector& residuals,
                                 const Solution& solution, std::array<double, 2> levels) {
  std::vector<double> found;
  const auto own = std::span(problem.weight).first(problem.rows);
  if (problem.rows > kMaxRowsToSort || problem.rows == solution.basis.size() ||
      std::ranges::count(own, own[0]) < std::ssize(own)) {
    AlignedVector weights = problem.weight;
    for (const std::size_t row : solution.basis) weights[row] = 0;
    QuantileSketch sketch;
    sketch.add(residuals, weights);
    for (const Quantile& quantile : sketch.quantiles(levels)) found.push_back(quantile.value);
    return found;
  }
  AlignedVector sorted(residuals.data(), residuals.data() + problem.rows);
  for (const std::size_t row : solution.basis) sorted[row] = kLargest;
  sort_values(sorted);
  for (const double level : levels) {
    const double rank =
        target_weight(level, static_cast<double>(problem.rows - solution.basis.size()));
    found.push_back(sorted[static_cast<std::size_t>(std::max(std::ceil(rank), 1.0)) - 1]);
  }
  return found;
}

Band band_around(const Problem& problem, const Solution& solution, AlignedVector residuals,
                 double tau, double bandwidth) {
  const auto ends = quantiles_of(problem, residuals, solution,
                                 {std::max(tau - bandwidth, 0.0), std::min(tau + bandwidth, 1.0)});
  if (ends.empty()) return {};
  const double low = std::min(ends[0], 0.0);
  const double high = std::max(ends[1], 0.0);
  for (const std::size_t row : solution.basis) residuals[row] = kLargest;
  return {indices_within(std::span(residuals).first(problem.rows), low, high), high - low};
}

/// Half the width, in levels, of the band from which the density at a quantile is estimated.
double hall_sheather_bandwidth(double tau, double records) {
  using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  const double z = -std::numbers::sqrt2 * boost::math::erfc_inv(2 * tau, InDoubles());
  const double density_squared = std::exp(-z * z) / (2 * std::numbers::pi);
  return std::cbrt(kNormal95 * kNormal95 * 1.5 * density_squared / (((2 * z * z) + 1) * records));
}

}  // namespace

std::optional<Uncertainty> estimate_uncertainty(const Problem& problem, const Solution& solution,
                                                double tau, std::span<const double> own_weights) {
  AlignedVector residuals = problem.residuals(solution.gamma);
  const double total = std::reduce(problem.weight.begin(), problem.weight.end());
  double records = total;
  // The columns are orthonormal, unless a penalty had a part in making them so.
  Matrix noise(problem.columns);
  for (std::size_t j = 0; j < noise.size; ++j) noise[j, j] = total * tau * (1 - tau);
  if (!own_weights.empty() || problem.penalised()) {
    AlignedVector variances(problem.stride());
    weigh_signs(residuals, AlignedVector(problem.stride(), 1).data(), tau, variances.data());
    for (std::size_t i = 0; i < variances.size(); ++i) {
      const double unseen = i < own_weights.size() ? problem.weight[i] - own_weights[i] : 0;
      variances[i] =
          problem.weight[i] * ((tau * (1 - tau)) + (unseen * variances[i] * variances[i]));
    }
    records *= total * tau * (1 - tau) / std::reduce(variances.begin(), variances.end());
    noise = problem.gram(variances);
  }
  const auto columns = static_cast<double>(problem.columns);
  if (records < columns + 2) return std::nullopt;

  const double bandwidth =
      std::max(hall_sheather_bandwidth(tau, std::min(records, static_cast<double>(problem.rows))),
               2 / (records - columns));
  const Band band = band_around(problem, solution, std::move(residuals), tau, bandwidth);
  if (band.rows.size() < 2) return std::nullopt;
  const Problem near = problem.subset(band.rows);
  const auto count = static_cast<double>(band.rows.size());
  const double share = std::reduce(near.weight.begin(), near.weight.end()) / total;
  // The band alone may miss a rare column, so it is blended with a density equal for all rows.
  const double band_weight = count / (count + (2 * columns));
  Matrix curvature = near.gram(near.weight);
  for (double& value : curvature.values) value *= band_weight;
  for (std::size_t j = 0; j < curvature.size; ++j)
    curvature[j, j] += (1 - band_weight) * share * total;
  // The band's edges fall on rows, which span one gap fewer than their number.
  const double per_width = (count - 1) / count / std::max(band.width, 1e-100);
  for (double& value : curvature.values) value *= per_width;
  if (problem.penalised()) add_scaled(curvature.values, 2, problem.penalty.values);
  if (!invert_positive(curvature.values.data(), problem.columns)) return std::nullopt;

  Uncertainty result{product(product(curvature, noise), curvature)};
  if (!all_finite(result.covariance.values)) return std::nullopt;
  result.supports_intervals = records * std::min(tau, 1 - tau) >= kMinRecordsBeyond;
  return result;
}

}  // namespace tauline::detail
