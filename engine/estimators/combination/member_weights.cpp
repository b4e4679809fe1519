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

double weighted_median(const Members& members, const Members& weights, double total) {
  double median = -kLargest;
  for (const double candidate : members) {
    double below = 0;
    for (std::size_t k = 0; k < members.size(); ++k)
      below += members[k] < candidate ? weights[k] : 0;
    if (2 * below <= total) median = std::max(median, candidate);
  }
  return median;
}

}  // namespace

double MemberWeights::tail_factor() const { return 0.5 / std::sqrt(tau_ * (1 - tau_)); }

double MemberWeights::calibration_rate() const {
  return combination::kCalibrationRate * std::sqrt(tail_factor());
}

double MemberWeights::adjusted_tau() const {
  const double odds = tau_ * std::exp(coverage_error_ * calibration_rate());
  return clamp(odds / (odds + 1 - tau_), 1e-12, 1 - 1e-12);
}

double MemberWeights::combine(const Members& members, double unit) const {
  const double common = (combination::kCommonVariance * std::ranges::min(variances_)) + 1e-24;
  Members weights{};
  Members exponents{};
  // At an outer level it costs far more to be too near the median than too far from it. Where the
  // members disagree more than they have before, their past says little, so the outer ones gain.
  const double outermost = tau_ < 0.5 ? std::ranges::min(members) : std::ranges::max(members);
  const double caution = combination::kDisagreementWeight * std::abs((2 * tau_) - 1);
  for (std::size_t k = 0; k < members.size(); ++k) {
    const double inwards = clip((members[k] - outermost) / unit, kLargestRegret);
    weights[k] = 1 / std::sqrt(variances_[k] + common + (caution * inwards * inwards));
    exponents[k] = combination::kWeightRate * weights[k] * regrets_[k];
  }
  const double largest = std::ranges::max(exponents);
  double total = 0;
  for (std::size_t k = 0; k < members.size(); ++k)
    total += (weights[k] *= std::exp(exponents[k] - largest));
  double mean = 0;
  // A member that turns wild for the first time still has its weight.
  const double median = weighted_median(members, weights, total);
  const double reach = combination::kMemberClip * unit / std::min(tau_, 1 - tau_);
  for (std::size_t k = 0; k < members.size(); ++k) {
    const double limit = reach * std::sqrt(variances_[k] + common);
    mean += weights[k] / total * clamp(members[k], median - limit, median + limit);
  }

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
                          double unit, double range) {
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
    const double regret = std::min(
        in_units(range),
        weight * (y == forecast ? actual
                                : std::lerp(actual, slope * offset, combination::kGradientShare)));
    regrets_[k] = (kept * regrets_[k]) + regret;
    variances_[k] = (kept * variances_[k]) + (regret * regret);
  }
}

void MemberWeights::calibrate(double forecast, double y, double weight) {
  const double slope = y > forecast ? tau_ : tau_ - 1;
  // A tie may count on either side, so it takes the side that lessens the error.
  const double error =
      y == forecast ? clamp(-coverage_error_, weight * (tau_ - 1), weight * tau_) : weight * slope;
  coverage_error_ = clip(coverage_error_ + error, kMostLogOddsShift / calibration_rate());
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
