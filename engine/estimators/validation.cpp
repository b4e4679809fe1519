#include "estimators/validation.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <stdexcept>

#include "estimators/numeric.hpp"
#include "tauline/levels.hpp"
#include "tauline/rows.hpp"

namespace tauline {
namespace detail {

void require_finite(std::span<const double> values, const char* name) {
  if (values.size() > kWidth && all_finite(values)) return;
  const auto bad = std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
  if (bad == values.end()) return;
  throw std::invalid_argument(
      std::format("{}[{}] is {}; values must be finite", name, bad - values.begin(), *bad));
}

void require_weights(std::span<const double> weights, std::size_t records) {
  if (!weights.empty() && weights.size() != records) {
    throw std::invalid_argument(std::format("{} weights for {} records", weights.size(), records));
  }
  const auto bad = std::ranges::find_if_not(weights, is_valid_weight);
  if (bad == weights.end()) return;
  throw std::invalid_argument(std::format("weight[{}] is {}; a weight is 0 or from {} to {}",
                                          bad - weights.begin(), *bad, kMinWeight, kMaxWeight));
}

void require_sketch_level(double tau) {
  if (tau >= 0 && tau <= 1) return;
  throw std::invalid_argument(std::format("the level {} is not from 0 to 1", tau));
}

void require_decay_factor(double factor) {
  if (factor >= 0 && factor <= 1) return;
  throw std::invalid_argument(std::format("the decay factor {} is not from 0 to 1", factor));
}

}  // namespace detail

namespace {

std::size_t checked_predictors(std::span<const double> x, std::span<const double> y,
                               std::span<const double> weights) {
  const std::size_t predictors = y.size() > 1 ? x.size() / y.size() : x.size() * y.size();
  if (predictors * y.size() != x.size()) {
    throw std::invalid_argument(
        std::format("{} predictor values do not divide among {} records", x.size(), y.size()));
  }
  detail::require_finite(x, "x");
  detail::require_finite(y, "y");
  detail::require_weights(weights, y.size());
  return predictors;
}

}  // namespace

Rows Rows::by_row(std::span<const double> x, std::span<const double> y,
                  std::span<const double> weights) {
  const std::size_t predictors = checked_predictors(x, y, weights);
  return {x.data(), predictors, predictors, 1, y, weights};
}

Rows Rows::by_column(std::span<const double> x, std::span<const double> y,
                     std::span<const double> weights) {
  return {x.data(), checked_predictors(x, y, weights), 1, y.size(), y, weights};
}

void Rows::require_predictors(std::size_t expected) const {
  if (predictors_ == expected || y_.empty()) return;
  throw std::invalid_argument(
      std::format("the records have {} predictors, the estimator {}", predictors_, expected));
}

void RegressionOptions::validate() const {
  if (std::isfinite(ridge) && ridge >= 0) return;
  throw std::invalid_argument(std::format("the ridge {} is not a finite number from 0 up", ridge));
}

std::vector<double> checked_levels(std::vector<double> taus) {
  for (const double tau : taus) {
    if (tau > 0 && tau < 1) continue;
    const bool percent = tau > 1 && tau < 100;
    throw std::invalid_argument(
        std::format("the level {} is not strictly between 0 and 1{}", tau,
                    percent ? std::format("; did you mean {:.12g}?", tau / 100) : ""));
  }
  std::ranges::sort(taus);
  taus.erase(std::ranges::unique(taus).begin(), taus.end());
  if (taus.empty() || taus.size() > kMaxLevels) {
    throw std::invalid_argument(
        std::format("{} levels given; the limit is 1 to {}", taus.size(), kMaxLevels));
  }
  return taus;
}

}  // namespace tauline
