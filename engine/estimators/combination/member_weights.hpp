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
inline constexpr std::size_t kNeighbours = 4;
inline constexpr std::size_t kAutoregressions = 5;  // The first of two.
}  // namespace member
using Members = std::array<double, 7>;

/// Combines the members' forecasts of one level, by exponential weights on their recent regrets.
/// Each member's rate is the inverse root of its squared regrets, as in Bernstein online
/// aggregation, so the weights need no unit and an erratic member gets little.
class MemberWeights {
 public:
  explicit MemberWeights(double tau = 0.5) : tau_(tau) {}

  [[nodiscard]] double tau() const { return tau_; }
  /// The level to ask of the members: tau, moved so as to correct the coverage so far.
  [[nodiscard]] double adjusted_tau() const;
  [[nodiscard]] double combine(const Members& members) const;
  /// `unit` is a usual size of changes in y. It only keeps squares finite.
  void learn(const Members& members, double forecast, double y, double weight, double unit);
  /// Call when the unit is divided by `factor`.
  void rescale(double factor);

  void serialize(auto& archive) { archive(tau_, coverage_error_, regrets_, variances_); }

 private:
  /// 1 at the median, and larger in the tails.
  [[nodiscard]] double tail_factor() const;

  double tau_;
  double coverage_error_ = 0;  // Records expected below the forecast, less those that fell below.
  Members regrets_{};
  Members variances_{};
};

}  // namespace tauline::detail
