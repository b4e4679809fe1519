#pragma once

#include <Eigen/Core>
#include <cmath>
#include <cstddef>
#include <vector>

#include "estimators/aligned.hpp"
#include "estimators/numeric.hpp"
#include "estimators/solver/dense.hpp"
#include "estimators/solver/scans.hpp"

namespace tauline::detail {

/// Minimise the sum of weight * pinball(y - z . gamma), plus gamma' penalty gamma. The columns of z
/// are close to orthonormal and y has a spread near 1, so tolerances can be absolute. Arrays are
/// padded with rows of zeros.
struct Problem {
  Problem(std::size_t row_count, std::size_t column_count)
      : rows(row_count),
        columns(column_count),
        z(stride() * columns),
        y(stride(), 0),
        weight(stride(), 0) {
    for (std::size_t j = 0; j < columns; ++j) std::fill(column(j) + rows, column(j + 1), 0);
  }

  [[nodiscard]] std::size_t stride() const { return padded(rows); }
  [[nodiscard]] double* column(std::size_t j) { return z.data() + (j * stride()); }
  [[nodiscard]] const double* column(std::size_t j) const { return z.data() + (j * stride()); }
  [[nodiscard]] Columns matrix() const { return {z.data(), stride(), columns}; }
  [[nodiscard]] Eigen::Index width() const { return static_cast<Eigen::Index>(columns); }
  [[nodiscard]] bool penalised() const { return penalty.size() > 0; }

  /// How many rows may change sides between a good start and the solution (Bahadur's rate).
  [[nodiscard]] std::size_t rows_near_fit() const {
    const auto cube = static_cast<double>(columns * columns * columns);
    return 16 +
           static_cast<std::size_t>(4 * std::sqrt(std::sqrt(static_cast<double>(rows) * cube)));
  }

  [[nodiscard]] Eigen::VectorXd row(std::size_t i) const {
    return Eigen::Map<const Eigen::VectorXd, 0, Eigen::InnerStride<>>(
        &z[i], width(), Eigen::InnerStride<>(static_cast<Eigen::Index>(stride())));
  }

  [[nodiscard]] AlignedVector residuals(const Eigen::VectorXd& gamma) const {
    AlignedVector result(stride());
    subtract_product(y.data(), matrix(), gamma.data(), result.data());
    return result;
  }

  /// Z' diag(weights) Z
  [[nodiscard]] Eigen::MatrixXd gram(const AlignedVector& weights) const {
    Eigen::MatrixXd result(width(), width());
    weighted_gram(matrix(), weights.data(), result.data());
    return result;
  }

  /// Z' values
  [[nodiscard]] Eigen::VectorXd correlate(const AlignedVector& values) const {
    Eigen::VectorXd result(width());
    transposed_product(matrix(), values.data(), result.data());
    return result;
  }

  /// The chosen rows, followed by `spare` rows for the caller to fill.
  [[nodiscard]] Problem subset(const std::vector<std::size_t>& chosen,
                               std::size_t spare = 0) const {
    Problem part(chosen.size() + spare, columns);
    part.penalty = penalty;
    const auto gather = [&chosen](const double* from, double* to) {
      for (const std::size_t i : chosen) *to++ = from[i];
    };
    for (std::size_t j = 0; j < columns; ++j) gather(column(j), part.column(j));
    gather(y.data(), part.y.data());
    gather(weight.data(), part.weight.data());
    return part;
  }

  std::size_t rows;
  std::size_t columns;
  AlignedVector z;
  AlignedVector y;
  AlignedVector weight;
  Eigen::MatrixXd penalty;  // Empty without a ridge.
};

struct Solution {
  Eigen::VectorXd gamma;
  /// The rows that the fit passes through, if it is a vertex.
  std::vector<std::size_t> basis;
  Eigen::MatrixXd inverse;  ///< Of those rows.
  bool converged = false;
};

/// False for NaN, and for values so large that residuals could overflow.
[[nodiscard]] inline bool in_range(const Eigen::VectorXd& gamma) {
  return (gamma.array().abs() < 1e150).all();
}

/// Frisch-Newton: Mehrotra's predictor-corrector on the bounded dual. It stops when the duality
/// gap for each unit of weight is below `tolerance`.
[[nodiscard]] Solution interior_point(const Problem& problem, double tau, double tolerance);

/// Simplex steps from any start to an optimal vertex, ignoring the penalty. Given the length of
/// each row, they look at the rows near the start first.
[[nodiscard]] Solution walk_to_vertex(const Problem& problem, double tau,
                                      const Eigen::VectorXd& start,
                                      const AlignedVector* lengths = nullptr);

/// The method for many rows, a penalty or a hard case. `lengths` holds the length of each row of z.
[[nodiscard]] Solution solve(const Problem& problem, const AlignedVector& lengths, double tau);

}  // namespace tauline::detail
