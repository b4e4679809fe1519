#include <Eigen/Cholesky>
#include <cmath>
#include <numeric>

#include "estimators/solver/barrier.hpp"
#include "estimators/solver/problem.hpp"

namespace tauline::detail {
namespace {

constexpr int kMaxIterations = 200;

/// Factors the Newton system. A subsample may leave a direction with no rows at all, hence the
/// trace of damping.
Eigen::LLT<Eigen::MatrixXd> factor_system(const Problem& problem, const AlignedVector& weights) {
  Eigen::MatrixXd system = problem.gram(weights);
  const double damping = (1e-15 * system.trace()) + 1e-300;
  if (problem.penalised()) system += 2 * problem.penalty;
  system.diagonal().array() = (system.diagonal().array() * (1 + 1e-14)) + damping;
  return system.llt();
}

Eigen::VectorXd least_squares_start(const Problem& problem) {
  AlignedVector weighted(problem.stride());
  std::ranges::transform(problem.y, problem.weight, weighted.begin(), std::multiplies());
  Eigen::VectorXd start = factor_system(problem, problem.weight).solve(problem.correlate(weighted));
  if (!in_range(start)) start.setZero();
  return start;
}

}  // namespace

Solution interior_point(const Problem& problem, double tau, double tolerance) {
  Solution solution{least_squares_start(problem), {}, {}, false};
  const double total = std::reduce(problem.weight.begin(), problem.weight.end());
  const AlignedVector residuals = problem.residuals(solution.gamma);
  const double typical =
      std::transform_reduce(residuals.begin(), residuals.end(), problem.weight.begin(), 0.0,
                            std::plus(), [](double r, double w) { return std::abs(r) * w; }) /
      total;
  Barrier barrier(residuals, problem.weight, tau, (0.25 * typical) + 1e-12);
  // A close fit needs a gap that is small beside its own residuals.
  tolerance *= total * clamp(typical, 1e-6, 1);

  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const double gap = barrier.gap_after({0, 0});
    solution.converged = gap <= tolerance;
    if (solution.converged) break;
    barrier.linearise(0, false);
    const auto system = factor_system(problem, barrier.curvature);
    if (system.info() != Eigen::Success) break;
    Eigen::VectorXd direction;
    const auto aim = [&] {
      direction = problem.correlate(barrier.pull);
      if (problem.penalised()) direction -= 2 * problem.penalty * solution.gamma;
      system.solveInPlace(direction);
      subtract_product(nullptr, problem.matrix(), direction.data(), barrier.d_residual.data());
      Barrier::Reach step = barrier.aim();
      // The penalty ties the two sets of variables together.
      if (problem.penalised()) step.dual = step.primal = std::min(step.dual, step.primal);
      return step;
    };
    const double progress = barrier.gap_after(aim()) / gap;
    barrier.linearise(progress * progress * progress * gap / (2 * total), true);
    const Barrier::Reach step = aim();
    if (!in_range(direction)) break;
    barrier.advance(step);
    solution.gamma += step.primal * direction;
  }
  return solution;
}

}  // namespace tauline::detail
