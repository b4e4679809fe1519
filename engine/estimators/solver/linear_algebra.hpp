#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

// Small dense vectors and matrices, with one entry for each column of a problem. Eigen is slow to
// compile, so only linear_algebra.cpp includes it.
namespace tauline::detail {

/// A square matrix, stored column after column.
struct Matrix {
  Matrix() = default;
  explicit Matrix(std::size_t order) : size(order), values(order * order) {}

  auto& operator[](this auto& self, std::size_t row, std::size_t column) {
    return self.values[(column * self.size) + row];
  }

  std::size_t size = 0;
  std::vector<double> values;
};

/// to += factor * values
inline void add_scaled(std::span<double> to, double factor, std::span<const double> values) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] += factor * values[i];
}

[[nodiscard]] inline std::vector<double> divided(std::vector<double> values, double divisor) {
  for (double& value : values) value /= divisor;
  return values;
}

[[nodiscard]] double dot(std::span<const double> a, std::span<const double> b);
[[nodiscard]] inline double norm(std::span<const double> a) { return std::sqrt(dot(a, a)); }

[[nodiscard]] std::vector<double> product(const Matrix& a, std::span<const double> x);
[[nodiscard]] Matrix product(const Matrix& a, const Matrix& b);
/// A' A
[[nodiscard]] Matrix cross_product(const Matrix& a);
/// The diagonal of A B A'.
[[nodiscard]] std::vector<double> quadratic_forms(const Matrix& a, const Matrix& b);
/// By LU decomposition. The result is not finite if the matrix is singular.
[[nodiscard]] Matrix inverse_of(Matrix a);

/// The Cholesky factor of a symmetric matrix.
class Cholesky {
 public:
  explicit Cholesky(Matrix a);

  /// False if the matrix is not positive definite. Solutions then mean nothing.
  [[nodiscard]] bool succeeded() const { return succeeded_; }
  /// The x for which A x = b.
  [[nodiscard]] std::vector<double> solve(std::vector<double> b) const;

 private:
  Matrix lower_;
  bool succeeded_;
};

}  // namespace tauline::detail
