#include "estimators/solver/descent.hpp"

#include <cmath>
#include <numeric>

#include "estimators/sorting.hpp"

namespace tauline::detail {
namespace {

constexpr int kMaxSteps = 12;
constexpr std::size_t kSampleRows = 128;
constexpr double kHuberClip = 4;  // Times the median residual.

}  // namespace

Descent::Descent(const Problem& problem)
    : problem_(&problem),
      total_weight_(std::reduce(problem.weight.begin(), problem.weight.end())),
      centre_(problem.columns),
      shift_(divided(problem.correlate(problem.weight), total_weight_)) {
  AlignedVector residuals = problem.y;
  AlignedVector subgradients(problem.stride());
  for (int step = 0; step < kMaxSteps; ++step) {
    scale_ = bound_holding(std::span(residuals).first(problem.rows), problem.rows / 2, scale_);
    weigh_clipped(residuals, problem.weight.data(), kHuberClip * scale_, 0, subgradients.data());
    const std::vector<double> move = divided(problem.correlate(subgradients), total_weight_);
    if (norm(move) < 0.1 * scale_ || !in_range(move)) break;
    add_scaled(centre_, 1, move);
    residuals = problem.residuals(centre_);
  }
  sample_.resize(std::min(problem.rows, kSampleRows));
  for (std::size_t i = 0; i < sample_.size(); ++i)
    sample_[i] = residuals[i * problem.rows / sample_.size()];
  sort_values(sample_);
}

std::vector<double> Descent::start_for(double tau) const {
  const Problem& problem = *problem_;
  // The outermost of a few values may be an outlier.
  const auto place =
      static_cast<std::size_t>(clamp(tau, 0.02, 0.98) * static_cast<double>(sample_.size()));
  std::vector<double> gamma = centre_;
  add_scaled(gamma, clip(sample_[place], 100 * scale_), shift_);

  const auto rows = static_cast<double>(problem.rows);
  const auto near = static_cast<double>(problem.rows_near_fit());
  double band = std::min(std::max(near, rows / 8), 1.5 * rows * std::min(tau, 1 - tau));
  if (band < 2 * static_cast<double>(problem.columns) || near >= rows / 2) return gamma;
  AlignedVector subgradients(problem.stride());
  double half_width = scale_ * 2 * band / rows;
  double step_size = 1;
  std::vector<double> last_gradient(problem.columns);
  for (int step = 0; step < kMaxSteps; ++step) {
    const AlignedVector residuals = problem.residuals(gamma);
    half_width = bound_holding(std::span(residuals).first(problem.rows),
                               static_cast<std::size_t>(band), half_width);
    // The subgradient, with its jump at zero spread over the band; in units of the band's width.
    weigh_clipped(residuals, problem.weight.data(), half_width, ((2 * tau) - 1) * half_width,
                  subgradients.data());
    const std::vector<double> gradient =
        divided(problem.correlate(subgradients), 2 * half_width * total_weight_);
    if (!in_range(gradient)) break;
    // A secant rule: the step grows while gradients agree, and shrinks when they reverse.
    const double agreement =
        dot(gradient, last_gradient) / (dot(last_gradient, last_gradient) + 1e-300);
    step_size = clamp(step_size / clamp(1 - agreement, 0.5, 4), 0.1, 4);
    add_scaled(gamma, step_size * 2 * half_width * rows / band, gradient);
    if (norm(gradient) * rows < near / 8) break;
    last_gradient = gradient;
    band = std::max(std::min(band, near), band / 2);
  }
  return gamma;
}

}  // namespace tauline::detail
