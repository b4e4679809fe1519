#pragma once

#include <cstddef>

// Products with a tall matrix. Eigen picks its instruction set when it is compiled, so the parts
// of the solver that touch every row are kernels instead.
namespace tauline::detail {

/// One column after another; the height is padded.
struct Columns {
  const double* values;
  std::size_t height;
  std::size_t width;
};

/// out = from - Z coefficients; a null `from` stands for zeros.
void subtract_product(const double* from, Columns z, const double* coefficients, double* out);
/// out = Z' values
void transposed_product(Columns z, const double* values, double* out);
/// out = Z' diag(weights) Z
void weighted_gram(Columns z, const double* weights, double* out);
/// Z = Z upper, in place. `upper` is triangular, one column after another. Sets the length of each
/// new row.
void transform_columns(double* z, std::size_t height, std::size_t width, const double* upper,
                       double* lengths);
/// Inverts a positive definite matrix in place. Returns false, and leaves it as it was, if it is
/// not one.
[[nodiscard]] bool invert_positive(double* matrix, std::size_t size);

}  // namespace tauline::detail
