#include "estimators/combination/huber_regression.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "estimators/combination/constants.hpp"
#include "estimators/solver/dense.hpp"

namespace tauline::detail {
namespace {

constexpr std::uint64_t kRecordsPerSolve = 16;
constexpr std::uint64_t kEarlyRecords = 256;  // These are solved four times as often.

double dot_product(const HuberRegression::Inputs& a, const HuberRegression::Inputs& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

double HuberRegression::predict(const Inputs& inputs) const {
  return dot_product(inputs, coefficients_);
}

void HuberRegression::add(const Inputs& inputs, double target, double scale) {
  Inputs scaled = inputs;
  for (double& input : scaled) input *= 1 / scale;
  const double residual = std::abs(target - predict(inputs)) / scale;
  const double size = std::sqrt(1 + (combination::kLeverageDamping * dot_product(scaled, scaled)));
  const double weight = 1 / (size * std::max(residual, combination::kHuberThreshold * size));
  double* product = products_.data();
  for (std::size_t j = 0; j < kInputs; ++j) {
    const double weighted = weight * scaled[j];
    for (std::size_t k = 0; k <= j; ++k) *product++ += weighted * scaled[k];
    targets_[j] += weighted * (target / scale);
  }
  ++count_;
  if (count_ % (count_ < kEarlyRecords ? kRecordsPerSolve / 4 : kRecordsPerSolve) == 0) solve();
}

void HuberRegression::solve() {
  const double kept = 1 - (kRecordsPerSolve / combination::kRegressionMemory);
  std::array<Inputs, kInputs> matrix{};
  double* product = products_.data();
  for (std::size_t j = 0; j < kInputs; ++j) {
    for (std::size_t k = 0; k <= j; ++k) matrix[j][k] = matrix[k][j] = (*product++ *= kept);
    matrix[j][j] += combination::kRidge;
    targets_[j] *= kept;
  }
  if (!invert_positive(matrix.front().data(), kInputs)) return;
  for (std::size_t j = 0; j < kInputs; ++j) coefficients_[j] = dot_product(matrix[j], targets_);
}

}  // namespace tauline::detail
