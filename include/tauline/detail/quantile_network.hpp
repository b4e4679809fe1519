#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tauline/detail/random.hpp"
#include "tauline/rows.hpp"

namespace tauline::detail {

inline constexpr double kLearningRate = 0.01;

/// A rising map of y that is close to a logarithm for positive values, and then standardised.
/// Quantiles survive it, and errors count in proportion to y.
struct ResponseScale {
  [[nodiscard]] static ResponseScale of(const Rows& rows);
  [[nodiscard]] double forward(double y) const;
  [[nodiscard]] double inverse(double z) const;

  bool operator==(const ResponseScale&) const = default;
  void serialize(auto& archive) { archive(unit, centre, spread, lowest, highest); }

  double unit = 1;
  double centre = 0;
  double spread = 1;
  double lowest = 0;  // This and the next bound what inverse() takes.
  double highest = 0;
};

/// Conditional quantiles as a smooth function of the predictors, with their interactions: a network
/// of two hidden layers, trained on the pinball loss of all levels at once. Each predictor enters
/// as a piecewise-linear function through knots at its own quantiles, so units and outliers do not
/// matter. Beyond the outer knots the function is constant.
class QuantileNetwork {
 public:
  QuantileNetwork() = default;
  explicit QuantileNetwork(std::vector<double> taus) : taus_(std::move(taus)) {}

  [[nodiscard]] bool trained() const { return !weights_.empty(); }
  [[nodiscard]] const std::vector<std::vector<double>>& knots() const { return knots_; }

  /// Places the knots and scales y for these rows, and keeps what it has learned as far as it can.
  /// The last predictors get the `given` knots. There may be more predictors than before.
  void adapt(const Rows& rows, std::span<const std::vector<double>> given = {});
  /// Takes subgradient steps on this many of the rows, with a rate that falls to zero from `rate`.
  /// Call adapt() first.
  void train(const Rows& rows, std::size_t records, double rate);
  /// Writes the levels of one record after another; they never cross. It ignores y, and predictors
  /// that came after the last adapt().
  void predict(const Rows& rows, std::span<double> quantiles) const;

  bool operator==(const QuantileNetwork&) const = default;
  void serialize(auto& archive) { archive(taus_, knots_, scale_, weights_, random_); }

 private:
  [[nodiscard]] std::vector<float> embedding_for(const std::vector<std::vector<double>>& knots);
  [[nodiscard]] std::vector<float> initial_dense_layers();
  void rescale_outputs(const ResponseScale& scale);

  std::vector<double> taus_;
  std::vector<std::vector<double>> knots_;  // By predictor, rising.
  ResponseScale scale_;
  std::vector<float> weights_;  // As NetworkShape lays them out.
  Random random_;
};

}  // namespace tauline::detail
