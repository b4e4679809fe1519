// kernels.cpp includes this once for each instruction set, so it has no include guard.
// NOLINTBEGIN(misc-definitions-in-headers, misc-anonymous-namespace-in-header)

#include "estimators/solver/dense.hpp"

#include <algorithm>
#include <array>

#include "estimators/aligned.hpp"
#include "estimators/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {
namespace {

constexpr std::size_t kRowBlock = 512;  // Rows that stay in cache while every column visits them.
constexpr std::size_t kGroup = 4;       // Columns that share one load.

/// A group of columns; past the last column it repeats that one.
std::array<const double*, kGroup> group_at(Columns z, std::size_t first) {
  std::array<const double*, kGroup> group{};
  for (std::size_t g = 0; g < kGroup; ++g) {
    group[g] = z.values + (std::min(first + g, z.width - 1) * z.height);
  }
  return group;
}

/// Several vectors of rows at once, so that each coefficient is loaded once for them all.
template <std::size_t kVectors>
HWY_INLINE void subtract_rows(const double* from, Columns z, const double* coefficients,
                              std::size_t first, double* out) {
  std::array<Vector, kVectors> rests;
  TAULINE_UNROLL for (std::size_t v = 0; v < kVectors; ++v) rests[v] =
      from == nullptr ? all(0) : load(from + first + (v * kLanes));
  const double* column = z.values + first;
  for (std::size_t j = 0; j < z.width; ++j, column += z.height) {
    TAULINE_UNROLL for (std::size_t v = 0; v < kVectors; ++v) {
      rests[v] = hn::NegMulAdd(all(coefficients[j]), load(column + (v * kLanes)), rests[v]);
    }
  }
  TAULINE_UNROLL for (std::size_t v = 0; v < kVectors; ++v)
      store(rests[v], out + first + (v * kLanes));
}

void subtract_product_kernel(const double* from, Columns z, const double* coefficients,
                             double* out) {
  std::size_t i = 0;
  for (; i + (8 * kLanes) <= z.height; i += 8 * kLanes)
    subtract_rows<8>(from, z, coefficients, i, out);
  for (; i < z.height; i += kLanes) subtract_rows<1>(from, z, coefficients, i, out);
}

void transposed_product_kernel(Columns z, const double* values, double* out) {
  for (std::size_t j = 0; j < z.width; j += kGroup) {
    const auto group = group_at(z, j);
    std::array<Vector, kGroup> sums;
    sums.fill(all(0));
    for (std::size_t i = 0; i < z.height; i += kLanes) {
      for (std::size_t g = 0; g < kGroup; ++g) {
        sums[g] = hn::MulAdd(load(values + i), load(group[g] + i), sums[g]);
      }
    }
    for (std::size_t g = 0; g < kGroup && j + g < z.width; ++g) out[j + g] = sum_of(sums[g]);
  }
}

/// Adds the products of two groups of columns over the rows [first, last).
void add_gram_block(Columns z, const double* weights, std::size_t first, std::size_t last,
                    std::size_t j, std::size_t k, double* out) {
  const auto left = group_at(z, j);
  const auto right = group_at(z, k);
  std::array<Vector, kGroup * kGroup> sums;
  sums.fill(all(0));
  for (std::size_t i = first; i < last; i += kLanes) {
#pragma GCC unroll 4
    for (std::size_t a = 0; a < kGroup; ++a) {
      const Vector weighted = load(left[a] + i) * load(weights + i);
#pragma GCC unroll 4
      for (std::size_t b = 0; b < kGroup; ++b) {
        sums[(a * kGroup) + b] = hn::MulAdd(weighted, load(right[b] + i), sums[(a * kGroup) + b]);
      }
    }
  }
#pragma GCC unroll 16
  for (std::size_t cell = 0; cell < sums.size(); ++cell) {
    const std::size_t row = j + (cell / kGroup);
    const std::size_t column = k + (cell % kGroup);
    if (row < z.width && column <= row) out[(row * z.width) + column] += sum_of(sums[cell]);
  }
}

void weighted_gram_kernel(Columns z, const double* weights, double* out) {
  std::fill_n(out, z.width * z.width, 0);
  for (std::size_t first = 0; first < z.height; first += kRowBlock) {
    for (std::size_t j = 0; j < z.width; j += kGroup) {
      for (std::size_t k = 0; k <= j; k += kGroup) {
        add_gram_block(z, weights, first, std::min(first + kRowBlock, z.height), j, k, out);
      }
    }
  }
  for (std::size_t j = 0; j < z.width; ++j) {
    for (std::size_t k = 0; k < j; ++k) out[(k * z.width) + j] = out[(j * z.width) + k];
  }
}

void transform_columns_kernel(double* z, std::size_t height, std::size_t width, const double* upper,
                              double* lengths) {
  for (std::size_t i = 0; i < height; i += kLanes) {
    Vector square = all(0);
    for (std::size_t j = width; j-- > 0;) {
      Vector sum = all(0);
      for (std::size_t k = 0; k <= j; ++k) {
        sum = hn::MulAdd(all(upper[(j * width) + k]), load(z + (k * height) + i), sum);
      }
      store(sum, z + (j * height) + i);
      square = hn::MulAdd(sum, sum, square);
    }
    store(hn::Sqrt(square), lengths + i);
  }
}

// Gauss-Jordan, which needs no pivoting here.
bool invert_kernel(double* matrix, std::size_t size) {
  const std::size_t stride = padded(size);
  AlignedVector work(stride * size, 0);
  for (std::size_t i = 0; i < size; ++i) std::copy_n(matrix + (i * size), size, &work[i * stride]);
  for (std::size_t k = 0; k < size; ++k) {
    double* const pivots = &work[k * stride];
    if (!(pivots[k] > 0)) return false;
    const Vector per_pivot = all(1 / pivots[k]);
    const std::size_t own = k - (k % kLanes);
    // The pivot's own column goes last, as it holds each row's factor until then.
    for (std::size_t done = 0, j = own; done < stride; done += kLanes) {
      j = j + kLanes == stride ? 0 : j + kLanes;
      const auto is_pivot = lane_of(k, j);
      const Vector scaled = hn::IfThenElse(is_pivot, all(1), load(pivots + j)) * per_pivot;
      for (double* row = work.data(); row < work.data() + work.size(); row += stride) {
        store(hn::NegMulAdd(all(row[k]), scaled, hn::IfThenZeroElse(is_pivot, load(row + j))),
              row + j);
      }
      store(scaled, pivots + j);
    }
  }
  for (std::size_t i = 0; i < size; ++i) std::copy_n(&work[i * stride], size, matrix + (i * size));
  return true;
}

}  // namespace
}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauline::detail {

HWY_EXPORT(subtract_product_kernel);
HWY_EXPORT(transposed_product_kernel);
HWY_EXPORT(weighted_gram_kernel);
HWY_EXPORT(transform_columns_kernel);
HWY_EXPORT(invert_kernel);

void subtract_product(const double* from, Columns z, const double* coefficients, double* out) {
  HWY_DYNAMIC_DISPATCH(subtract_product_kernel)(from, z, coefficients, out);
}

void transposed_product(Columns z, const double* values, double* out) {
  HWY_DYNAMIC_DISPATCH(transposed_product_kernel)(z, values, out);
}

void weighted_gram(Columns z, const double* weights, double* out) {
  HWY_DYNAMIC_DISPATCH(weighted_gram_kernel)(z, weights, out);
}

void transform_columns(double* z, std::size_t height, std::size_t width, const double* upper,
                       double* lengths) {
  HWY_DYNAMIC_DISPATCH(transform_columns_kernel)(z, height, width, upper, lengths);
}

bool invert_positive(double* matrix, std::size_t size) {
  return HWY_DYNAMIC_DISPATCH(invert_kernel)(matrix, size);
}

}  // namespace tauline::detail
#endif
// NOLINTEND(misc-definitions-in-headers, misc-anonymous-namespace-in-header)
