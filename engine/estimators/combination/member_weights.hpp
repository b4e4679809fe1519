#pragma once

#include <array>
#include <cstddef>

namespace tauline::detail {

/// The forecasts that are combined, as places in a Members.
namespace member {
inline constexpr std::size_t kLinear = 0;
inline constexpr std::size_t kRecentValues = 1;
inline constexpr std::size_t kLastValue = 2;
inline constexpr std::size_t kDayEarlier = 3;
inline constexpr std::size_t kWeekly = 4;
inline constexpr std::size_t kNeighbours = 5;
inline constexpr std::size_t kAutoregressions = 6;  // The first of two.
}  // namespace member
using Members = std::array<double, 8>;

/// Combines the members' forecasts of one level, by exponential weights on their recent regrets.
/// Each member's rate is the inverse root of its squared regrets, as in Bernstein online
/// aggregation, so the weights need no unit and an erratic member gets little.
class MemberWeights {
 public:
  explicit MemberWeights(double tau = 0.5) : tau_(tau) {}

  [[nodiscard]] double tau() const { return tau_; }
  /// The level to ask of the members: tau, moved so as to correct the coverage so far.
  [[nodiscard]] double adjusted_tau() const;
  /// `unit` is a usual size of changes in y. It only keeps squares finite.
  [[nodiscard]] double combine(const Members& members, double unit) const;
  /// `range` is that of recent values. It limits a regret, so that one wild forecast is soon
  /// forgotten.
  void learn(const Members& members, double forecast, double y, double weight, double unit,
             double range);
  void calibrate(double forecast, double y, double weight);
  /// Call when the unit is divided by `factor`.
  void rescale(double factor);

  void serialize(auto& archive) { archive(tau_, coverage_error_, regrets_, variances_); }

 private:
  /// 1 at the median, and larger in the tails.
  [[nodiscard]] double tail_factor() const;
  [[nodiscard]] double calibration_rate() const;

  double tau_;
  double coverage_error_ = 0;  // Records expected below the forecast, less those that fell below.
  Members regrets_{};
  Members variances_{};
};

}  // namespace tauline::detail
