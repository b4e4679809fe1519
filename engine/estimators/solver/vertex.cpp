#include <Eigen/LU>
#include <cmath>
#include <numeric>
#include <optional>

#include "estimators/solver/problem.hpp"
#include "estimators/solver/simplex.hpp"

namespace tauline::detail {
namespace {

using Edges = Eigen::Map<Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>, 0,
                         Eigen::OuterStride<>>;

/// Runs the simplex among the rows near the fit, and takes in more until those were enough.
class Vertex {
 public:
  Vertex(const Problem& problem, double tau, const Eigen::VectorXd& start)
      : problem_(&problem), signs_(problem.stride()) {
    simplex_.tau = tau;
    simplex_.round_off = 1e-14 * std::reduce(problem.weight.begin(), problem.weight.end());
    simplex_.basis.assign(problem.columns, Simplex::kNoRow);
    simplex_.gamma.assign(start.begin(), start.end());
    simplex_.gradient.resize(problem.columns);
    simplex_.edges.assign(problem.columns * padded(problem.columns), 0);
    edges().setIdentity();
  }

  /// `lengths` is null to take every row from the start.
  Solution walk(const AlignedVector* lengths) {
    const Problem& problem = *problem_;
    AlignedVector residuals = problem.residuals(gamma());
    std::size_t wanted = lengths == nullptr ? problem.rows : problem.rows_near_fit();
    for (; 2 * wanted < problem.rows; wanted += wanted / 2) {
      const std::vector<std::size_t> near = rows_near(residuals, *lengths, wanted);
      const Simplex::End end = walk_among(near, residuals);
      if (end == Simplex::End::kOutOfSteps) return solution(false);
      residuals = problem.residuals(gamma());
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
  Edges edges() {
    const Eigen::Index width = problem_->width();
    return {simplex_.edges.data(), width, width,
            Eigen::OuterStride<>(static_cast<Eigen::Index>(padded(problem_->columns)))};
  }
  [[nodiscard]] Eigen::VectorXd gamma() const {
    return Eigen::Map<const Eigen::VectorXd>(simplex_.gamma.data(), problem_->width());
  }
  [[nodiscard]] bool complete() const {
    return std::ranges::count(simplex_.basis, Simplex::kNoRow) == 0;
  }

  Solution solution(bool converged) {
    if (!complete()) return {gamma(), {}, {}, false};
    return {gamma(), simplex_.basis, edges(), converged};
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
    reach_ = size_holding(scores, wanted, reach_);
    return places_within(scores, -reach_, reach_);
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

  Simplex::End run(const Problem& rows) {
    simplex_.z = rows.matrix();
    simplex_.weights = rows.weight.data();
    // The inverse is made afresh now and then, before round-off builds up.
    const std::size_t stretch = 64 + (2 * rows.columns);
    const std::size_t limit = 1000 + (100 * rows.columns) + (rows.rows / 10);
    for (std::size_t steps = 0; steps < limit; steps += stretch) {
      if (const Simplex::End end = simplex_.run(stretch); end != Simplex::End::kOutOfSteps)
        return end;
      if (!complete()) continue;
      Eigen::MatrixXd basis(rows.width(), rows.width());
      Eigen::Index slot = 0;
      for (const std::size_t row : simplex_.basis) basis.row(slot++) = rows.row(row);
      edges() = Eigen::MatrixXd(basis.partialPivLu().inverse());
    }
    return Simplex::End::kOutOfSteps;
  }

  const Problem* problem_;
  Simplex simplex_{};
  AlignedVector signs_;  // Of every row, as they were when the near ones were chosen.
  double reach_ = 0.01;
};

}  // namespace

Solution walk_to_vertex(const Problem& problem, double tau, const Eigen::VectorXd& start,
                        const AlignedVector* lengths) {
  return Vertex(problem, tau, start).walk(lengths);
}

}  // namespace tauline::detail
