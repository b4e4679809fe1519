#include "estimators/batch_sums.hpp"

#include <algorithm>
#include <array>

namespace tauline::detail {
namespace {

constexpr std::size_t kMaxBatchesOfRows = 128;
constexpr std::size_t kRowsInStep = 4;  // It divides the padding.

std::size_t batch_length(std::size_t rows) {
  return kRowsInStep * (1 + (rows / (kRowsInStep * kMaxBatchesOfRows)));
}

std::size_t batch_count(std::size_t rows) {
  return (rows + batch_length(rows) - 1) / batch_length(rows);
}

std::size_t step_before(std::size_t row) { return row - (row % kRowsInStep); }

}  // namespace

BatchSums::BatchSums(Columns z, const AlignedVector& factors, std::size_t first, std::size_t last)
    : BatchSums(batch_count(last - step_before(first)), z.width) {
  const std::size_t start = step_before(first);
  const std::size_t length = batch_length(last - start);
  for (std::size_t j = 0; j < columns_; ++j) {
    const double* const column = z.values + (j * z.height);
    for (std::size_t b = 0; b < batches_; ++b) {
      std::array<double, kRowsInStep> sums{};
      const std::size_t end = std::min(start + ((b + 1) * length), z.height);
      for (std::size_t i = start + (b * length); i < end; i += kRowsInStep) {
        for (std::size_t k = 0; k < kRowsInStep; ++k) sums[k] += column[i + k] * factors[i + k];
      }
      at(b, j) = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    }
  }
}

Dependence BatchSums::dependence(std::span<const double> influence,
                                 double independent_variance) const {
  AlignedVector errors(padded(batches_));
  subtract_product(nullptr, {values_.data(), errors.size(), columns_}, influence.data(),
                   errors.data());
  return estimate_dependence(std::span(errors).first(batches_), independent_variance);
}

}  // namespace tauline::detail
