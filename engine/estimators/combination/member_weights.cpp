#include "estimators/combination/member_weights.hpp"

#include <algorithm>
#include <cmath>

#include "estimators/combination/constants.hpp"
#include "estimators/numeric.hpp"
#include "tauline/levels.hpp"

namespace tauline::detail {
namespace {

constexpr double kLargestRegret = 1e100;
constexpr double kMostLogOddsShift = 2;

}  // namespace

double MemberWeights::tail_factor() const { return 0.5 / std::sqrt(tau_ * (1 - tau_)); }

double MemberWeights::adjusted_tau() const {
  const double odds =
      tau_ * std::exp(coverage_error_ * combination::kCalibrationRate * tail_factor());
  return clamp(odds / (odds + 1 - tau_), 1e-12, 1 - 1e-12);
}

double MemberWeights::combine(const Members& members) const {
  const double common = (combination::kCommonVariance * std::ranges::min(variances_)) + 1e-24;
  Members weights{};
  Members exponents{};
  for (std::size_t k = 0; k < members.size(); ++k) {
    weights[k] = 1 / std::sqrt(variances_[k] + common);
    exponents[k] = combination::kWeightRate * weights[k] * regrets_[k];
  }
  const double largest = std::ranges::max(exponents);
  double total = 0;
  for (std::size_t k = 0; k < members.size(); ++k)
    total += (weights[k] *= std::exp(exponents[k] - largest));
  double mean = 0;
  for (std::size_t k = 0; k < members.size(); ++k) mean += weights[k] / total * members[k];

  // Where y has ties, a mean just beside one would put all of them on one side.
  for (const std::size_t observed : {member::kNeighbours, member::kRecentValues}) {
    double agreeing = 0;
    for (std::size_t k = 0; k < members.size(); ++k)
      agreeing += members[k] == members[observed] ? weights[k] : 0;
    if (2 * agreeing > total && agreeing > weights[observed]) return members[observed];
  }
  return saturate(mean);
}

void MemberWeights::learn(const Members& members, double forecast, double y, double weight,
                          double unit) {
  const auto in_units = [unit](double difference) {
    return clip(difference / unit, kLargestRegret);
  };
  const double residual = in_units(y - forecast);
  const double slope = y > forecast ? tau_ : tau_ - 1;
  const double kept = 1 - (1 / (combination::kWeightMemory * tail_factor()));
  for (std::size_t k = 0; k < members.size(); ++k) {
    const double offset = in_units(members[k] - forecast);
    // Clipping changes both losses alike, and keeps a huge y from drowning their difference.
    const double near = clip(residual, std::abs(offset));
    const double actual = pinball_loss(near, tau_) - pinball_loss(near - offset, tau_);
    const double regret =
        weight *
        (y == forecast ? actual : std::lerp(actual, slope * offset, combination::kGradientShare));
    regrets_[k] = (kept * regrets_[k]) + regret;
    variances_[k] = (kept * variances_[k]) + (regret * regret);
  }
  // A tie may count on either side, so it takes the side that lessens the error.
  const double error =
      y == forecast ? clamp(-coverage_error_, weight * (tau_ - 1), weight * tau_) : weight * slope;
  coverage_error_ = clip(coverage_error_ + error,
                         kMostLogOddsShift / (combination::kCalibrationRate * tail_factor()));
}

void MemberWeights::rescale(double factor) {
  for (std::size_t k = 0; k < regrets_.size(); ++k) {
    const double limit = kLargestRegret / (std::sqrt(variances_[k]) + 1e-12);
    const double own = std::min(factor, limit);
    regrets_[k] *= own;
    variances_[k] *= own * own;
  }
}

}  // namespace tauline::detail
