// kernels.cpp includes this once for each instruction set, so it has no include guard.
// NOLINTBEGIN(misc-definitions-in-headers, misc-anonymous-namespace-in-header)

#include "estimators/rotations.hpp"

#include <cmath>
#include <utility>

#include "estimators/aligned.hpp"
#include "estimators/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {
namespace {

/// Whether what is left of a column is no more than the round-off of taking the others from it.
bool is_round_off(const RunningFactor& factor, const double* values, std::size_t column,
                  double noise) {
  const std::size_t stride = padded(factor.shift.size());
  for (std::size_t j = 0; j < column; ++j)
    noise += std::abs(values[j] * factor.rows[(j * stride) + column]);
  return std::abs(values[column]) <= 16 * factor.round_off * noise;
}

// Gentleman's update: Givens rotations without square roots. The forecast comes from the same
// forward substitution. No step waits for a division, as the weight is kept as its inverse.
double rotate_kernel(RunningFactor& factor, const double* record, double weight) {
  const std::size_t size = factor.shift.size();
  const std::size_t stride = padded(size);
  thread_local AlignedVector buffer;
  buffer.resize(3 * stride);
  double* const rest = buffer.data();
  double* const scaled = rest + stride;
  double* const values = scaled + stride;
  const std::size_t first = factor.intercept ? 1 : 0;
  for (std::size_t k = 0; k < stride; k += kLanes) {
    const Vector raw = assemble(
        kTag, [=](std::size_t j) { return j >= first && j < size ? record[j - first] : 1; }, k);
    const Vector own = clamp(raw * load(&factor.scale[k]), all(-1e30), all(1e30));
    store(own, scaled + k);
    store(own - load(&factor.scaled_shift[k]), rest + k);
  }

  double forecast = factor.scaled_shift[size - 1];
  double inverse_weight = 1 / weight;  // Infinite once the record is fully absorbed.
  for (std::size_t j = 0; j + 1 < size; ++j) {
    double* const row = &factor.rows[j * stride];
    double& per_pivot = factor.per_pivots[j];
    const double value = values[j] = rest[j];
    double gain = 0;
    if (per_pivot > 0) [[likely]] {
      const double before =
          std::exchange(inverse_weight, inverse_weight + (value * value * per_pivot));
      const double share = per_pivot / inverse_weight;
      gain = value * share;
      if (inverse_weight <= kLargest) per_pivot = std::max(before * share, 1e-300);
    } else if (is_round_off(factor, values, j,
                            std::abs(scaled[j]) + std::abs(scaled[j] - factor.scaled_shift[j]))) {
      values[j] = 0;
      continue;
    } else if (value * value > 1e-290 * inverse_weight) {
      per_pivot = std::max(std::exchange(inverse_weight, HUGE_VAL) / (value * value), 1e-300);
      gain = 1 / value;
    }
    forecast += value * row[size - 1];
    for (std::size_t k = (j + 1) / kLanes * kLanes; k < stride; k += kLanes) {
      const Vector left = hn::NegMulAdd(all(value), load(row + k), load(rest + k));
      store(left, rest + k);
      store(hn::IfThenElseZero(lanes_after(j, k), hn::MulAdd(all(gain), left, load(row + k))),
            row + k);
    }
  }
  return forecast;
}

}  // namespace
}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauline::detail {

HWY_EXPORT(rotate_kernel);

double forecast_and_rotate(RunningFactor& factor, const double* record, double weight) {
  const double forecast = HWY_DYNAMIC_DISPATCH(rotate_kernel)(factor, record, weight);
  return std::isnan(forecast) ? factor.shift.back()
                              : saturate(forecast / factor.scale[factor.shift.size() - 1]);
}

}  // namespace tauline::detail
#endif
// NOLINTEND(misc-definitions-in-headers, misc-anonymous-namespace-in-header)
