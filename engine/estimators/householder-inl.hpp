// kernels.cpp includes this once for each instruction set, so it has no include guard.
// NOLINTBEGIN(misc-definitions-in-headers, misc-anonymous-namespace-in-header)

#include "estimators/householder.hpp"

#include <array>
#include <cmath>

#include "estimators/vector-inl.hpp"
#include "tauline/detail/qr_factor.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {
namespace {

constexpr std::size_t kRows = QrFactor::kBlock;

bool standardise_kernel(const double* values, double shift, double scale, const double* roots,
                        double* out) {
  Vector largest = all(0);
  for (std::size_t i = 0; i < kRows; i += kLanes) {
    const Vector scaled = load(values + i) * all(scale);
    largest = hn::Max(largest, hn::Abs(scaled));
    store((scaled - all(shift * scale)) * load(roots + i), out + i);
  }
  return hn::AllTrue(kTag, largest < all(2));
}

void householder_kernel(double* HWY_RESTRICT r, std::size_t columns, double* HWY_RESTRICT block) {
  constexpr std::size_t kVectors = kRows / kLanes;
  std::array<Vector, kVectors> reflector;
  const auto dot = [&reflector](const double* column) HWY_ATTR {
    std::array<Vector, 2> sums = {all(0), all(0)};
#pragma GCC unroll 16
    for (std::size_t v = 0; v < kVectors; ++v) {
      sums[v % 2] = hn::MulAdd(reflector[v], load(column + (v * kLanes)), sums[v % 2]);
    }
    return sum_of(sums[0] + sums[1]);
  };
  for (std::size_t j = 0; j < columns; ++j) {
    double* const row = r + (j * columns);
#pragma GCC unroll 16
    for (std::size_t v = 0; v < kVectors; ++v) {
      reflector[v] = load(block + (j * kRows) + (v * kLanes));
    }
    const double square = dot(block + (j * kRows));
    if (square < 1e-290) continue;
    const double norm = std::sqrt((row[j] * row[j]) + square);
    const double per_head = 1 / (row[j] + norm);
    const double per_norm = 1 / norm;
    // R moves by increments, which lose least when a block is small beside what came before.
    const double growth = square * per_head;
    row[j] += growth;
    for (std::size_t k = j + 1; k < columns; ++k) {
      double* const column = block + (k * kRows);
      const double product = dot(column);
      const Vector share = all((row[k] + (product * per_head)) * per_norm);
      row[k] += (product - (row[k] * growth)) * per_norm;
#pragma GCC unroll 16
      for (std::size_t v = 0; v < kVectors; ++v) {
        double* const at = column + (v * kLanes);
        store(hn::NegMulAdd(share, reflector[v], load(at)), at);
      }
    }
  }
}

}  // namespace
}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauline::detail {

HWY_EXPORT(standardise_kernel);
HWY_EXPORT(householder_kernel);

bool standardise_column(const double* values, double shift, double scale, const double* roots,
                        double* out) {
  return HWY_DYNAMIC_DISPATCH(standardise_kernel)(values, shift, scale, roots, out);
}

void householder_update(double* r, std::size_t columns, double* block) {
  HWY_DYNAMIC_DISPATCH(householder_kernel)(r, columns, block);
}

}  // namespace tauline::detail
#endif
// NOLINTEND(misc-definitions-in-headers, misc-anonymous-namespace-in-header)
