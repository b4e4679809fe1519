#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "tauline/rows.hpp"

namespace tauline {

/// The mean pinball loss and the coverage of one level's forecasts.
class ForecastScore {
 public:
  /// Scores `forecasts`, as Forecaster::add() wrote them, against `rows`: one score for each level.
  static void add(const Rows& rows, std::span<const double> taus, std::span<const double> forecasts,
                  std::span<ForecastScore> scores);

  void merge(const ForecastScore& other) {
    half_loss_ += other.half_loss_;
    covered_ += other.covered_;
    weight_ += other.weight_;
  }

  void decay(double factor) {
    half_loss_ = std::min(half_loss_, kMaxHalfLoss) * factor;
    covered_ *= factor;
    weight_ *= factor;
  }

  /// The mean pinball loss; empty until a forecast has been scored.
  [[nodiscard]] std::optional<double> loss() const {
    if (weight_ == 0) return std::nullopt;
    return 2 * std::min(std::min(half_loss_, kMaxHalfLoss) / weight_, kMaxHalfLoss);
  }
  /// The share of records at or below their forecast.
  [[nodiscard]] std::optional<double> coverage() const {
    return weight_ == 0 ? std::nullopt : std::optional(covered_ / weight_);
  }

  bool operator==(const ForecastScore&) const = default;
  void serialize(auto& archive) { archive(half_loss_, covered_, weight_); }

 private:
  static constexpr double kMaxHalfLoss = 8e307;

  double half_loss_ = 0;  // Halves keep the difference of two finite values finite.
  double covered_ = 0;
  double weight_ = 0;
};

}  // namespace tauline
