#include <cmath>
#include <functional>
#include <numeric>

#include "estimators/solver/barrier.hpp"
#include "estimators/solver/problem.hpp"

namespace tauline::detail {
namespace {

constexpr int kMaxIterations = 200;

/// Factors the Newton system. A subsample may leave a direction with no rows at all, so the
/// diagonal is raised a little.
Cholesky factor_system(const Problem& problem, const AlignedVector& weights) {
  Matrix system = problem.gram(weights);
  double trace = 0;
  for (std::size_t j = 0; j < system.size; ++j) trace += system[j, j];
  const double damping = (1e-15 * trace) + 1e-300;
  if (problem.penalised()) add_scaled(system.values, 2, problem.penalty.values);
  for (std::size_t j = 0; j < system.size; ++j)
    system[j, j] = (system[j, j] * (1 + 1e-14)) + damping;
  return Cholesky(std::move(system));
}

std::vector<double> least_squares_start(const Problem& problem) {
  AlignedVector weighted(problem.stride());
  std::ranges::transform(problem.y, problem.weight, weighted.begin(), std::multiplies());
  std::vector<double> start =
      factor_system(problem, problem.weight).solve(problem.correlate(weighted));
  if (!in_range(start)) std::ranges::fill(start, 0);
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
    const Cholesky system = factor_system(problem, barrier.curvature);
    if (!system.succeeded()) break;
    std::vector<double> direction;
    const auto newton_step = [&] {
      direction = problem.correlate(barrier.right_side);
      if (problem.penalised()) add_scaled(direction, -2, product(problem.penalty, solution.gamma));
      direction = system.solve(std::move(direction));
      subtract_product(nullptr, problem.matrix(), direction.data(), barrier.d_residual.data());
      Barrier::StepLengths step = barrier.set_direction();
      // The penalty couples the primal and dual variables, so they take one step length.
      if (problem.penalised()) step.dual = step.primal = std::min(step.dual, step.primal);
      return step;
    };
    const double progress = barrier.gap_after(newton_step()) / gap;
    barrier.linearise(progress * progress * progress * gap / (2 * total), true);
    const Barrier::StepLengths step = newton_step();
    if (!in_range(direction)) break;
    barrier.advance(step);
    add_scaled(solution.gamma, step.primal, direction);
  }
  return solution;
}

}  // namespace tauline::detail
