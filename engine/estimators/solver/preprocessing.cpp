// Portnoy and Koenker (1997): a rough fit to a subsample tells, for most rows, on which side of the
// solution they lie. Each side then enters the problem as a single row.
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "estimators/solver/problem.hpp"
#include "tauline/detail/random.hpp"
#include "tauline/quantile_sketch.hpp"

namespace tauline::detail {
namespace {

constexpr double kRoughGap = 1e-4;
constexpr double kGapBeforeVertex = 1e-6;
constexpr double kFinalGap = 1e-12;
constexpr double kFirstClip = 1e3;
constexpr int kRepairs = 4;

enum class Side : std::uint8_t { kBelow, kAbove, kUnsure };

/// Moving y further from the fit changes no coefficient, so outliers can be pulled in; at their
/// true size they would swamp the duality gap. The limit widens until no clipped row matters.
Solution solve_clipped(const Problem& problem, double tau, double gap) {
  for (double limit = kFirstClip;; limit *= limit) {
    const auto far = [limit](double y) { return std::abs(y) > limit; };
    if (std::ranges::none_of(problem.y, far)) return interior_point(problem, tau, gap);
    Problem clipped = problem;
    for (double& y : clipped.y) y = clip(y, limit);
    Solution solution = interior_point(clipped, tau, gap);
    const AlignedVector residuals = clipped.residuals(solution.gamma);
    bool clip_is_harmless = true;
    for (std::size_t i = 0; i < problem.rows; ++i) {
      clip_is_harmless =
          clip_is_harmless && (!far(problem.y[i]) || residuals[i] / clipped.y[i] > 0.01);
    }
    // Without a penalty, simplex steps correct what error is left.
    if (clip_is_harmless || !problem.penalised()) return solution;
  }
}

Solution solve_directly(const Problem& problem, double tau) {
  if (problem.penalised()) return solve_clipped(problem, tau, kFinalGap);
  return walk_to_vertex(problem, tau, solve_clipped(problem, tau, kGapBeforeVertex).gamma);
}

/// Systematic sampling in proportion to weight times length, which keeps the rows of rare columns.
std::vector<std::size_t> draw(const Problem& problem, const AlignedVector& lengths, double spacing,
                              Random& random) {
  std::vector<std::size_t> chosen;
  double until_next = spacing * random.uniform();
  for (std::size_t i = 0; i < problem.rows; ++i) {
    const double size = problem.weight[i] * lengths[i];
    if (size >= spacing) {
      chosen.push_back(i);
      continue;
    }
    until_next -= size;
    if (until_next < 0) {
      chosen.push_back(i);
      until_next += spacing * (0.5 + random.uniform());
    }
  }
  return chosen;
}

/// Sorts the rows by a rough fit to about `size` of them, and leaves as many unsure.
std::vector<Side> guess_sides(const Problem& problem, const AlignedVector& lengths, double tau,
                              double size, Random& random) {
  const double spacing =
      std::transform_reduce(lengths.begin(), lengths.end(), problem.weight.begin(), 0.0) / size;
  const std::vector<std::size_t> chosen = draw(problem, lengths, spacing, random);
  Problem sample = problem.subset(chosen);
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    sample.weight[i] = std::max(sample.weight[i], spacing / lengths[chosen[i]]);
  }
  AlignedVector scores = problem.residuals(solve_clipped(sample, tau, kRoughGap).gamma);
  scores.resize(problem.rows);
  // The rough fit is least certain where rows are longest.
  for (std::size_t i = 0; i < scores.size(); ++i) scores[i] /= lengths[i] + 1e-100;
  QuantileSketch sketch;
  sketch.add(scores);
  const auto rows = static_cast<double>(problem.rows);
  const auto below =
      static_cast<double>(std::ranges::count_if(scores, [](double s) { return s < 0; }));
  const auto limits = sketch.quantiles(std::array{std::max(0.0, (below - (size / 2)) / rows),
                                                  std::min(1.0, (below + (size / 2)) / rows)});
  // The margin keeps rows that are tied on the fit in one class.
  const double margin = 1e-3 * std::min(1.0, limits[1].upper - limits[0].lower + 0.01);
  std::vector<Side> sides(problem.rows);
  for (std::size_t i = 0; i < sides.size(); ++i) {
    const auto above = static_cast<int>(scores[i] > limits[1].upper + margin);
    const auto unsure = static_cast<int>(scores[i] >= limits[0].lower - margin);
    sides[i] = static_cast<Side>((2 * unsure) - above);
  }
  return sides;
}

/// The unsure rows, then one row for each side: its mean, with its whole weight.
Problem reduce(const Problem& problem, const std::vector<Side>& sides,
               const std::vector<std::size_t>& unsure) {
  Problem reduced = problem.subset(unsure, 2);
  AlignedVector weights(problem.stride(), 0);
  for (const Side side : {Side::kBelow, Side::kAbove}) {
    for (std::size_t i = 0; i < problem.rows; ++i) {
      weights[i] = problem.weight[i] * static_cast<double>(sides[i] == side);
    }
    const double total = std::reduce(weights.begin(), weights.end());
    const double per_total = total > 0 ? 1 / total : 0;
    const std::vector<double> sums = problem.correlate(weights);
    const std::size_t row = unsure.size() + std::to_underlying(side);
    for (std::size_t j = 0; j < problem.columns; ++j) {
      reduced.column(j)[row] = sums[j] * per_total;
    }
    reduced.y[row] =
        std::transform_reduce(weights.begin(), weights.end(), problem.y.begin(), 0.0) * per_total;
    reduced.weight[row] = total;
  }
  return reduced;
}

/// Empty if the sides were too far wrong to repair.
std::optional<Solution> solve_reduced(const Problem& problem, std::vector<Side> sides, double tau) {
  Solution solution;
  for (int attempt = 0; attempt < kRepairs; ++attempt) {
    std::vector<std::size_t> unsure;
    for (std::size_t i = 0; i < sides.size(); ++i) {
      if (sides[i] == Side::kUnsure) unsure.push_back(i);
    }
    const Problem reduced = reduce(problem, sides, unsure);
    solution = solution.basis.empty() ? solve_directly(reduced, tau)
                                      : walk_to_vertex(reduced, tau, solution.gamma);
    const auto joined = [&unsure](std::size_t row) { return row >= unsure.size(); };
    if (!solution.converged || std::ranges::any_of(solution.basis, joined)) break;
    const AlignedVector residuals = problem.residuals(solution.gamma);
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < sides.size(); ++i) {
      if (sides[i] != static_cast<Side>(residuals[i] < 0)) continue;
      sides[i] = Side::kUnsure;
      ++wrong;
    }
    if (wrong > unsure.size()) break;
    if (wrong > 0) continue;
    for (std::size_t& row : solution.basis) row = unsure[row];
    return solution;
  }
  return std::nullopt;
}

}  // namespace

Solution solve(const Problem& problem, const AlignedVector& lengths, double tau) {
  const auto rows = static_cast<double>(problem.rows);
  Random random;
  for (double size = std::cbrt(std::pow(static_cast<double>(problem.columns) * rows, 2));
       size < rows / 3; size *= 2) {
    if (auto solution =
            solve_reduced(problem, guess_sides(problem, lengths, tau, size, random), tau)) {
      return *std::move(solution);
    }
  }
  return solve_directly(problem, tau);
}

}  // namespace tauline::detail
