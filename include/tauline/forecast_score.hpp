#pragma once

#include <optional>

#include "tauline/levels.hpp"

namespace tauline {

/// How the forecasts of one level have fared.
class ForecastScore {
 public:
  void add(double tau, double forecast, double y, double weight = 1) {
    // Halves keep the difference of two finite values finite.
    const double loss = weight * pinball_loss((y / 2) - (forecast / 2), tau);
    half_loss_ = half_loss_ + loss < kMost ? half_loss_ + loss : kMost;
    covered_ += weight * static_cast<double>(y <= forecast);
    weight_ += weight;
  }

  void merge(const ForecastScore& other) {
    half_loss_ = half_loss_ + other.half_loss_ < kMost ? half_loss_ + other.half_loss_ : kMost;
    covered_ += other.covered_;
    weight_ += other.weight_;
  }

  void decay(double factor) {
    half_loss_ *= factor;
    covered_ *= factor;
    weight_ *= factor;
  }

  /// The mean pinball loss; empty until a forecast has been scored.
  [[nodiscard]] std::optional<double> loss() const {
    if (weight_ == 0) return std::nullopt;
    return 2 * (half_loss_ / weight_ < kMost ? half_loss_ / weight_ : kMost);
  }
  /// The share of records at or below their forecast.
  [[nodiscard]] std::optional<double> coverage() const {
    return weight_ == 0 ? std::nullopt : std::optional(covered_ / weight_);
  }

  bool operator==(const ForecastScore&) const = default;
  void serialize(auto& archive) { archive(half_loss_, covered_, weight_); }

 private:
  static constexpr double kMost = 8e307;

  double half_loss_ = 0;
  double covered_ = 0;
  double weight_ = 0;
};

}  // namespace tauline
