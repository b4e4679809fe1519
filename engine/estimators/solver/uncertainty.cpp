#include "estimators/solver/uncertainty.hpp"

#include <Eigen/Cholesky>
#include <array>
#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

#include "tauline/quantile_sketch.hpp"

namespace tauline::detail {
namespace {

/// The residuals within a band of levels around the fit. Rows that the fit was made to pass through
/// would overstate the density, and are left out.
struct Band {
  std::vector<std::size_t> rows;
  double width = 0;
};

Band band_around(const Problem& problem, const Solution& solution, const AlignedVector& residuals,
                 double tau, double bandwidth) {
  AlignedVector weights = problem.weight;
  for (const std::size_t row : solution.basis) weights[row] = 0;
  QuantileSketch sketch;
  sketch.add(residuals, weights);
  const auto ends =
      sketch.quantiles(std::array{std::max(tau - bandwidth, 0.0), std::min(tau + bandwidth, 1.0)});
  Band band;
  if (ends.empty()) return band;
  const double low = std::min(ends[0].value, 0.0);
  const double high = std::max(ends[1].value, 0.0);
  band.width = high - low;
  for (std::size_t i = 0; i < problem.rows; ++i) {
    if (std::abs(clamp(residuals[i], low, high) - residuals[i]) == 0 && weights[i] > 0) {
      band.rows.push_back(i);
    }
  }
  return band;
}

/// Half the width, in levels, of the band from which the density at a quantile is estimated.
double hall_sheather_bandwidth(double tau, double records) {
  const double z = -std::numbers::sqrt2 * boost::math::erfc_inv(2 * tau);
  const double density_squared = std::exp(-z * z) / (2 * std::numbers::pi);
  return std::cbrt(kNormal95 * kNormal95 * 1.5 * density_squared / (((2 * z * z) + 1) * records));
}

}  // namespace

std::optional<Uncertainty> estimate_uncertainty(const Problem& problem, const Solution& solution,
                                                double tau, std::span<const double> own_weights) {
  const AlignedVector residuals = problem.residuals(solution.gamma);
  AlignedVector variances(problem.stride(), 0);
  for (std::size_t i = 0; i < problem.rows; ++i) {
    const double weight = problem.weight[i];
    const double sign = residuals[i] > 0 ? tau : 1 - tau;
    const double unseen = own_weights.empty() ? 0 : weight - own_weights[i];
    variances[i] = weight * ((tau * (1 - tau)) + (unseen * sign * sign));
  }
  const double total = std::reduce(problem.weight.begin(), problem.weight.end());
  const double records =
      total * total * tau * (1 - tau) / std::reduce(variances.begin(), variances.end());
  const auto columns = static_cast<double>(problem.columns);
  if (records < columns + 2) return std::nullopt;

  const double bandwidth =
      std::max(hall_sheather_bandwidth(tau, std::min(records, static_cast<double>(problem.rows))),
               2 / (records - columns));
  const Band band = band_around(problem, solution, residuals, tau, bandwidth);
  if (band.rows.size() < 2) return std::nullopt;
  const Problem near = problem.subset(band.rows);
  const auto count = static_cast<double>(band.rows.size());
  const double share = std::reduce(near.weight.begin(), near.weight.end()) / total;
  // The band alone may miss a rare column, so it is blended with a density equal for all rows.
  const double trust = count / (count + (2 * columns));
  Eigen::MatrixXd curvature = trust * near.gram(near.weight);
  curvature.diagonal().array() += (1 - trust) * share * total;
  // The band's edges fall on rows, which span one gap fewer than their number.
  curvature *= (count - 1) / count / std::max(band.width, 1e-100);
  if (problem.penalised()) curvature += 2 * problem.penalty;
  const Eigen::MatrixXd response =
      curvature.llt().solve(Eigen::MatrixXd::Identity(problem.width(), problem.width()));

  Uncertainty result{response * problem.gram(variances) * response};
  if (!result.covariance.allFinite()) return std::nullopt;
  result.fit_for_intervals = records * std::min(tau, 1 - tau) >= kLeastRecordsBeyond;
  return result;
}

}  // namespace tauline::detail
