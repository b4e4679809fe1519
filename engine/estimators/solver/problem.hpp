#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "estimators/aligned.hpp"
#include "estimators/numeric.hpp"
#include "estimators/solver/dense.hpp"
#include "estimators/solver/linear_algebra.hpp"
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
  [[nodiscard]] bool penalised() const { return penalty.size > 0; }

  /// About how many rows change sides between a good start and the solution (Bahadur's rate).
  [[nodiscard]] std::size_t rows_near_fit() const {
    const auto cube = static_cast<double>(columns * columns * columns);
    return 16 +
           static_cast<std::size_t>(4 * std::sqrt(std::sqrt(static_cast<double>(rows) * cube)));
  }

  [[nodiscard]] AlignedVector residuals(std::span<const double> gamma) const {
    AlignedVector result(stride());
    subtract_product(y.data(), matrix(), gamma.data(), result.data());
    return result;
  }

  /// Z' diag(weights) Z
  [[nodiscard]] Matrix gram(const AlignedVector& weights) const {
    Matrix result(columns);
    weighted_gram(matrix(), weights.data(), result.values.data());
    return result;
  }

  /// Z' values
  [[nodiscard]] std::vector<double> correlate(const AlignedVector& values) const {
    std::vector<double> result(columns);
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
  Matrix penalty;  // Empty without a ridge.
};

struct Solution {
  std::vector<double> gamma;
  /// The rows that the fit passes through, if it is a vertex.
  std::vector<std::size_t> basis;
  Matrix inverse;  ///< Of those rows.
  bool converged = false;
};

/// False for NaN, and for values so large that residuals could overflow.
[[nodiscard]] inline bool in_range(std::span<const double> gamma) {
  return std::ranges::all_of(gamma, [](double value) { return std::abs(value) < 1e150; });
}

/// Frisch-Newton: Mehrotra's predictor-corrector on the bounded dual. It stops when the duality
/// gap for each unit of weight is below `tolerance`.
[[nodiscard]] Solution interior_point(const Problem& problem, double tau, double tolerance);

/// Simplex steps from any start to an optimal vertex, ignoring the penalty. Given the length of
/// each row, they look at the rows near the start first.
[[nodiscard]] Solution walk_to_vertex(const Problem& problem, double tau,
                                      std::span<const double> start,
                                      const AlignedVector* lengths = nullptr);

/// Solves by the interior point: for many rows, a penalty, or where the simplex alone failed.
/// `lengths` holds the length of each row of z.
[[nodiscard]] Solution solve(const Problem& problem, const AlignedVector& lengths, double tau);

}  // namespace tauline::detail
