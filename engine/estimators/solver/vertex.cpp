#include <cmath>
#include <mdspan>
#include <numeric>

#include "estimators/solver/problem.hpp"
#include "estimators/solver/simplex.hpp"

namespace tauline::detail {
namespace {

/// Runs the simplex among the rows near the fit, and adds rows until no other changes sides.
class Vertex {
 public:
  Vertex(const Problem& problem, double tau, std::span<const double> start)
      : problem_(&problem), signs_(problem.stride()) {
    simplex_.tau = tau;
    simplex_.round_off = 1e-14 * std::reduce(problem.weight.begin(), problem.weight.end());
    simplex_.basis.assign(problem.columns, Simplex::kNoRow);
    simplex_.gamma.assign(start.begin(), start.end());
    simplex_.gradient.resize(problem.columns);
    simplex_.edges.assign(problem.columns * padded(problem.columns), 0);
    for (std::size_t j = 0; j < problem.columns; ++j) edges()[j, j] = 1;
  }

  /// `lengths` is null to take every row from the start.
  Solution walk(const AlignedVector* lengths) {
    const Problem& problem = *problem_;
    AlignedVector residuals = problem.residuals(simplex_.gamma);
    std::size_t wanted = lengths == nullptr ? problem.rows : problem.rows_near_fit();
    for (; 2 * wanted < problem.rows; wanted += wanted / 2) {
      const std::vector<std::size_t> near = rows_near(residuals, *lengths, wanted);
      const Simplex::End end = walk_among(near, residuals);
      if (end == Simplex::End::kOutOfSteps) return solution(false);
      residuals = problem.residuals(simplex_.gamma);
      for (const std::size_t row : near) signs_[row] = 0;
      if (end == Simplex::End::kOptimal && agree_in_sign(signs_, residuals)) return solution(true);
    }
    set_signs(residuals);
    simplex_.has_every_row = true;
    simplex_.residuals = std::move(residuals);
    simplex_.signs = signs_;
    return solution(run(problem) == Simplex::End::kOptimal);
  }

 private:
  std::mdspan<double, std::dextents<std::size_t, 2>> edges() {
    return std::mdspan(simplex_.edges.data(), problem_->columns, padded(problem_->columns));
  }
  [[nodiscard]] bool complete() const {
    return !std::ranges::contains(simplex_.basis, Simplex::kNoRow);
  }

  Solution solution(bool converged) {
    if (!complete()) return {simplex_.gamma, {}, {}, false};
    Matrix inverse(problem_->columns);
    for (std::size_t i = 0; i < inverse.size; ++i) {
      for (std::size_t j = 0; j < inverse.size; ++j) inverse[i, j] = edges()[i, j];
    }
    return {simplex_.gamma, simplex_.basis, std::move(inverse), converged};
  }

  std::vector<std::size_t> rows_near(const AlignedVector& residuals, const AlignedVector& lengths,
                                     std::size_t wanted) {
    // The fit is least certain where rows are longest.
    AlignedVector scores(problem_->rows);
    for (std::size_t i = 0; i < scores.size(); ++i)
      scores[i] = residuals[i] / (lengths[i] + 1e-100);
    for (const std::size_t row : simplex_.basis) {
      if (row != Simplex::kNoRow) scores[row] = 0;
    }
    radius_ = bound_holding(scores, wanted, radius_);
    return indices_within(scores, -radius_, radius_);
  }

  void set_signs(AlignedVector& residuals) {
    weigh_signs(residuals, problem_->weight.data(), simplex_.tau, signs_.data());
    for (const std::size_t row : simplex_.basis) {
      if (row != Simplex::kNoRow) residuals[row] = signs_[row] = 0;
    }
    transposed_product(problem_->matrix(), signs_.data(), simplex_.gradient.data());
  }

  Simplex::End walk_among(const std::vector<std::size_t>& near, AlignedVector& residuals) {
    set_signs(residuals);
    const Problem part = problem_->subset(near);
    simplex_.residuals.assign(part.stride(), 0);
    simplex_.signs.assign(part.stride(), 0);
    for (std::size_t i = 0; i < near.size(); ++i) {
      simplex_.residuals[i] = residuals[near[i]];
      simplex_.signs[i] = signs_[near[i]];
    }
    for (std::size_t& row : simplex_.basis) {
      if (row != Simplex::kNoRow)
        row = static_cast<std::size_t>(std::ranges::lower_bound(near, row) - near.begin());
    }
    const Simplex::End end = run(part);
    for (std::size_t& row : simplex_.basis) {
      if (row != Simplex::kNoRow) row = near[row];
    }
    return end;
  }

  void invert_basis(const Problem& rows) {
    Matrix basis(rows.columns);
    for (std::size_t i = 0; i < basis.size; ++i) {
      for (std::size_t j = 0; j < basis.size; ++j) basis[i, j] = rows.column(j)[simplex_.basis[i]];
    }
    const Matrix inverse = inverse_of(std::move(basis));
    for (std::size_t i = 0; i < inverse.size; ++i) {
      for (std::size_t j = 0; j < inverse.size; ++j) edges()[i, j] = inverse[i, j];
    }
  }

  Simplex::End run(const Problem& rows) {
    simplex_.z = rows.matrix();
    simplex_.weights = rows.weight.data();
    // The inverse is recomputed now and then, before round-off builds up.
    const std::size_t interval = 64 + (2 * rows.columns);
    const std::size_t limit = 1000 + (100 * rows.columns) + (rows.rows / 10);
    for (std::size_t steps = 0; steps < limit; steps += interval) {
      if (const Simplex::End end = simplex_.run(interval); end != Simplex::End::kOutOfSteps)
        return end;
      if (complete()) invert_basis(rows);
    }
    return Simplex::End::kOutOfSteps;
  }

  const Problem* problem_;
  Simplex simplex_{};
  AlignedVector signs_;  // Of every row, as they were when the near ones were chosen.
  double radius_ = 0.01;
};

}  // namespace

Solution walk_to_vertex(const Problem& problem, double tau, std::span<const double> start,
                        const AlignedVector* lengths) {
  return Vertex(problem, tau, start).walk(lengths);
}

}  // namespace tauline::detail
