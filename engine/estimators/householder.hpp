#pragma once

#include <cstddef>

// Kernels on columns of QrFactor::kBlock values.
namespace tauline::detail {

/// Sets out[i] to (values[i] - shift) * scale * roots[i]. Returns false if the scale is too large
/// to bring every value below 2.
bool standardise_column(const double* values, double shift, double scale, const double* roots,
                        double* out);

/// Updates the triangular `r` to the factor of itself stacked on `block`, by Householder
/// reflections. Overwrites `block`.
void householder_update(double* r, std::size_t columns, double* block);

}  // namespace tauline::detail
