#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "tauline/levels.hpp"

namespace tauline {

/// How the forecasts of one level have fared.
class ForecastScore {
 public:
  void add(double tau, double forecast, double y, double weight = 1) {
    // Halves keep the difference of two finite values finite.
    half_loss_ += weight * pinball_loss((y / 2) - (forecast / 2), tau);
    covered_ += weight * kShare[static_cast<std::size_t>(y <= forecast)];
    weight_ += weight;
  }

  void merge(const ForecastScore& other) {
    half_loss_ += other.half_loss_;
    covered_ += other.covered_;
    weight_ += other.weight_;
  }

  void decay(double factor) {
    half_loss_ = std::min(half_loss_, kMost) * factor;
    covered_ *= factor;
    weight_ *= factor;
  }

  /// The mean pinball loss; empty until a forecast has been scored.
  [[nodiscard]] std::optional<double> loss() const {
    if (weight_ == 0) return std::nullopt;
    return 2 * std::min(std::min(half_loss_, kMost) / weight_, kMost);
  }
  /// The share of records at or below their forecast.
  [[nodiscard]] std::optional<double> coverage() const {
    return weight_ == 0 ? std::nullopt : std::optional(covered_ / weight_);
  }

  bool operator==(const ForecastScore&) const = default;
  void serialize(auto& archive) { archive(half_loss_, covered_, weight_); }

 private:
  static constexpr double kMost = 8e307;
  static constexpr std::array<double, 2> kShare = {0, 1};  // A branch here could not be predicted.

  double half_loss_ = 0;
  double covered_ = 0;
  double weight_ = 0;
};

}  // namespace tauline
