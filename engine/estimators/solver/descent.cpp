#include "estimators/solver/descent.hpp"

#include <cmath>
#include <numeric>

#include "estimators/sorting.hpp"

namespace tauline::detail {
namespace {

constexpr int kMostSteps = 12;
constexpr std::size_t kSpreadRows = 128;
constexpr double kHuberClip = 4;  // Times the median residual.

}  // namespace

Descent::Descent(const Problem& problem)
    : problem_(&problem),
      total_weight_(std::reduce(problem.weight.begin(), problem.weight.end())),
      middle_(Eigen::VectorXd::Zero(problem.width())),
      shift_(problem.correlate(problem.weight) / total_weight_) {
  AlignedVector residuals = problem.y;
  AlignedVector pulls(problem.stride());
  for (int step = 0; step < kMostSteps; ++step) {
    typical_ = size_holding(std::span(residuals).first(problem.rows), problem.rows / 2, typical_);
    weigh_clipped(residuals, problem.weight.data(), kHuberClip * typical_, 0, pulls.data());
    const Eigen::VectorXd move = problem.correlate(pulls) / total_weight_;
    if (move.norm() < 0.1 * typical_ || !in_range(move)) break;
    middle_ += move;
    residuals = problem.residuals(middle_);
  }
  spread_.resize(std::min(problem.rows, kSpreadRows));
  for (std::size_t i = 0; i < spread_.size(); ++i)
    spread_[i] = residuals[i * problem.rows / spread_.size()];
  sort_values(spread_);
}

Eigen::VectorXd Descent::start_for(double tau) const {
  const Problem& problem = *problem_;
  // The outermost of a few values may be an outlier.
  const auto place =
      static_cast<std::size_t>(clamp(tau, 0.02, 0.98) * static_cast<double>(spread_.size()));
  Eigen::VectorXd gamma = middle_ + (clip(spread_[place], 100 * typical_) * shift_);

  const auto rows = static_cast<double>(problem.rows);
  const auto near = static_cast<double>(problem.rows_near_fit());
  double band = std::min(std::max(near, rows / 8), 1.5 * rows * std::min(tau, 1 - tau));
  if (band < 2 * static_cast<double>(problem.columns) || near >= rows / 2) return gamma;
  AlignedVector pulls(problem.stride());
  double reach = typical_ * 2 * band / rows;
  double pace = 1;
  Eigen::VectorXd last_gradient = Eigen::VectorXd::Zero(problem.width());
  for (int step = 0; step < kMostSteps; ++step) {
    const AlignedVector residuals = problem.residuals(gamma);
    reach = size_holding(std::span(residuals).first(problem.rows), static_cast<std::size_t>(band),
                         reach);
    // The subgradient, with its jump at zero spread over the band; in units of the band's width.
    weigh_clipped(residuals, problem.weight.data(), reach, ((2 * tau) - 1) * reach, pulls.data());
    const Eigen::VectorXd gradient = problem.correlate(pulls) / (2 * reach * total_weight_);
    if (!in_range(gradient)) break;
    const double onward = gradient.dot(last_gradient) / (last_gradient.squaredNorm() + 1e-300);
    pace = clamp(pace / clamp(1 - onward, 0.5, 4), 0.1, 4);
    gamma += gradient * (pace * 2 * reach * rows / band);
    if (gradient.norm() * rows < near / 8) break;
    last_gradient = gradient;
    band = std::max(std::min(band, near), band / 2);
  }
  return gamma;
}

}  // namespace tauline::detail
