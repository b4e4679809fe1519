#include "estimators/solver/uncertainty.hpp"

#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "estimators/batch_sums.hpp"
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
  const double z = normal_critical_value(tau);
  const double density_squared = std::exp(-z * z) / (2 * std::numbers::pi);
  return std::cbrt(kNormal95 * kNormal95 * 1.5 * density_squared / (((2 * z * z) + 1) * records));
}

/// The variance of the total score if the records were independent, and the number of records of
/// weight 1 that would tell as much.
struct Noise {
  Matrix covariance;
  double records;
};

/// `scores` holds each row's weight times the slope of its loss.
Noise noise_of(const Problem& problem, const AlignedVector& scores, double tau, double total,
               const Sampling& sampling) {
  const double bernoulli = tau * (1 - tau);
  if (sampling.own_weights.empty() && !problem.penalised()) {
    // The columns are orthonormal, unless a penalty had a part in making them so.
    Matrix covariance(problem.columns);
    for (std::size_t j = 0; j < covariance.size; ++j) covariance[j, j] = total * bernoulli;
    return {std::move(covariance), total};
  }
  AlignedVector variances(problem.stride(), 0);
  for (std::size_t i = 0; i < problem.rows; ++i) {
    const double weight = problem.weight[i];
    const double balancing = sampling.balancing.empty() ? 1 : sampling.balancing[i];
    const double seen = sampling.own_weights.empty() ? weight : balancing * sampling.own_weights[i];
    variances[i] =
        (weight * balancing * bernoulli) + ((1 - (seen / weight)) * scores[i] * scores[i]);
  }
  return {problem.gram(variances),
          total * (total * bernoulli / std::reduce(variances.begin(), variances.end()))};
}

/// Vectors have an entry for each estimate.
struct StreamDependence {
  std::vector<Dependence> dependence;
  std::vector<double> independent_variances;
};

/// Of the rows from `first` up to `last`. Each row of `influences` turns the total score into the
/// error of one estimate. A sample of a stream is a stream too, so its order is all that is needed.
StreamDependence dependence_within(const Problem& problem, AlignedVector scores,
                                   const Matrix& influences, std::size_t first, std::size_t last) {
  std::ranges::fill(std::span(scores).first(first), 0);
  std::ranges::fill(std::span(scores).subspan(last), 0);
  const BatchSums sums(problem.matrix(), scores, first, last);
  for (double& score : scores) score *= score;
  StreamDependence found{std::vector<Dependence>(influences.size),
                         quadratic_forms(influences, problem.gram(scores))};
  std::vector<double> influence(influences.size);
  for (std::size_t k = 0; k < influences.size; ++k) {
    for (std::size_t j = 0; j < influence.size(); ++j) influence[j] = influences[k, j];
    found.dependence[k] = sums.dependence(influence, found.independent_variances[k]);
  }
  return found;
}

std::vector<Dependence> dependence_of(const Problem& problem, AlignedVector scores,
                                      const Matrix& influences, std::size_t second_stream) {
  if (second_stream == 0)
    return dependence_within(problem, std::move(scores), influences, 0, problem.rows).dependence;
  StreamDependence first = dependence_within(problem, scores, influences, 0, second_stream);
  const StreamDependence second =
      dependence_within(problem, std::move(scores), influences, second_stream, problem.rows);
  for (std::size_t k = 0; k < influences.size; ++k) {
    first.dependence[k] = combined(first.dependence[k], first.independent_variances[k],
                                   second.dependence[k], second.independent_variances[k]);
  }
  return std::move(first.dependence);
}

}  // namespace

std::optional<Uncertainty> estimate_uncertainty(const Problem& problem, const Solution& solution,
                                                double tau, const Matrix& contrasts,
                                                const Sampling& sampling) {
  AlignedVector residuals = problem.residuals(solution.gamma);
  AlignedVector scores(problem.stride());
  weigh_signs(residuals, problem.weight.data(), tau, scores.data());
  const double total = std::reduce(problem.weight.begin(), problem.weight.end());
  const auto [noise, records] = noise_of(problem, scores, tau, total, sampling);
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

  const Matrix influences = product(contrasts, curvature);
  Uncertainty result{.variances = quadratic_forms(influences, noise),
                     .freedom = share * total * share * total / dot(near.weight, near.weight) / 2,
                     .supports_intervals = records * std::min(tau, 1 - tau) >= kMinRecordsBeyond};
  if (!all_finite(result.variances)) return std::nullopt;
  if (sampling.second_stream > 0 ||
      can_measure_dependence(problem.rows, total, dot(problem.weight, problem.weight))) {
    result.dependence =
        dependence_of(problem, std::move(scores), influences, sampling.second_stream);
  }
  return result;
}

}  // namespace tauline::detail
