#include "tauline/detail/preconditioner.hpp"

#include <cmath>

#include "estimators/numeric.hpp"
#include "estimators/robust_spread.hpp"
#include "estimators/solver/dense.hpp"

namespace tauline::detail {
namespace {

constexpr std::uint64_t kVariationsForUnit = 3;  // After these a predictor keeps its unit.
constexpr double kMinVariance = 1e-12;           // In squared units.

constexpr std::size_t triangle(std::size_t row) { return row * (row + 1) / 2; }

}  // namespace

void Preconditioner::start(std::span<const double> records, std::size_t rows) {
  const std::size_t predictors = records.size() / rows;
  *this = {};
  centre.resize(predictors);
  inverse_unit.resize(predictors);
  sums.resize(predictors);
  products.resize(padded(triangle(predictors)));
  std::vector<double> values(rows);
  for (std::size_t j = 0; j < predictors; ++j) {
    for (std::size_t i = 0; i < rows; ++i) values[i] = records[(i * predictors) + j];
    const RobustSpread found = robust_spread(values);
    centre[j] = found.median;
    inverse_unit[j] = found.spread > 0 ? saturate(1 / found.spread) : 0;
    if (found.differing < kVariationsForUnit)
      near_constant.push_back({j, centre[j], found.differing});
  }
  weight = static_cast<double>(rows);
  values.resize(predictors);
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t j = 0; j < predictors; ++j) {
      values[j] = clip(saturate(records[(i * predictors) + j] - centre[j]) * inverse_unit[j], 5);
      sums[j] += values[j];
      for (std::size_t k = 0; k <= j; ++k) products[triangle(j) + k] += values[j] * values[k];
    }
  }
  refresh();
}

void Preconditioner::widen() {
  near_constant.push_back({size(), 0, 0});
  sums.push_back(0);
  centre.resize(size());
  inverse_unit.resize(size());
  products.resize(padded(triangle(size())));
}

bool Preconditioner::observe(std::size_t column, double value) {
  NearConstant& seen = *std::ranges::find(near_constant, column, &NearConstant::column);
  ++seen.variations;
  const double distance = std::abs(saturate(value - seen.usual));
  // A unit far above this distance came from an outlier.
  const bool rescaled = distance * inverse_unit[column] < 1e-3;
  if (rescaled) {
    centre[column] = seen.usual;
    inverse_unit[column] = saturate(1 / distance);
    sums[column] = 0;
    for (std::size_t k = 0; k < size(); ++k) {
      products[triangle(std::max(column, k)) + std::min(column, k)] = k == column ? 1 : 0;
    }
  }
  if (seen.variations >= kVariationsForUnit) std::erase(near_constant, NearConstant(seen));
  return rescaled;
}

std::vector<double> Preconditioner::refresh() {
  std::vector<double> move(size());
  for (std::size_t j = 0; j < size(); ++j) {
    move[j] = sums[j] / weight;
    for (std::size_t k = 0; k <= j; ++k) products[triangle(j) + k] -= sums[j] * move[k];
    if (inverse_unit[j] > 0) centre[j] = saturate(centre[j] + (move[j] / inverse_unit[j]));
  }
  std::ranges::fill(sums, 0);

  // While there are few records for each predictor, their correlations are mostly noise.
  const double shrinkage = 1e-7 + (0.3 * static_cast<double>(size()) / weight);
  const auto variance = [&](std::size_t j) {
    return (std::abs(products[triangle(j) + j] / weight) * (1 + shrinkage)) + kMinVariance;
  };
  inverse.resize(size() * size());
  for (std::size_t j = 0; j < size(); ++j) {
    for (std::size_t k = 0; k < j; ++k) {
      inverse[(j * size()) + k] = inverse[(k * size()) + j] = products[triangle(j) + k] / weight;
    }
    inverse[j * (size() + 1)] = variance(j);
  }
  if (!invert_positive(inverse.data(), size())) {
    // Round-off has spoiled the correlations; the variances are still usable.
    std::ranges::fill(inverse, 0);
    for (std::size_t j = 0; j < size(); ++j) inverse[j * (size() + 1)] = 1 / variance(j);
  }

  // Forgetting lets the preconditioner follow predictors that drift.
  const double kept = std::min(1.0, (2048 + (64 * static_cast<double>(size()))) / weight);
  weight *= kept;
  for (double& value : products) value *= kept;
  return move;
}

}  // namespace tauline::detail
