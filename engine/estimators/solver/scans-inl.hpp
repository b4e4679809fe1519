// kernels.cpp includes this once for each instruction set, so it has no include guard.
// NOLINTBEGIN(misc-definitions-in-headers, misc-anonymous-namespace-in-header)

#include "estimators/solver/scans.hpp"

#include <cmath>

#include "estimators/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {
namespace {

std::size_t count_kernel(std::span<const double> values, double low, double high) {
  std::size_t count = 0;
  for (const double value : values)
    count += static_cast<std::size_t>(value >= low) & static_cast<std::size_t>(value <= high);
  return count;
}

void indices_kernel(std::span<const double> values, double low, double high, std::size_t* out) {
  constexpr std::size_t kBits = 64;
  std::size_t i = 0;
  for (; i + kBits <= values.size(); i += kBits) {
    std::uint64_t within = 0;
    TAULINE_UNROLL for (std::size_t k = 0; k < kBits; k += kLanes) {
      within |= bits_of(kTag, hn::And(load(&values[i + k]) >= all(low),
                                      load(&values[i + k]) <= all(high)))
                << k;
    }
    for (; within != 0; within &= within - 1)
      *out++ = i + static_cast<std::size_t>(std::countr_zero(within));
  }
  for (; i < values.size(); ++i) {
    if (values[i] >= low && values[i] <= high) *out++ = i;
  }
}

void clipped_kernel(std::span<const double> values, const double* weights, double limit,
                    double shift, double* out) {
  for (std::size_t i = 0; i < values.size(); i += kLanes) {
    store(load(weights + i) * (clamp(load(&values[i]), all(-limit), all(limit)) + all(shift)),
          out + i);
  }
}

void signs_kernel(std::span<const double> values, const double* weights, double tau, double* out) {
  for (std::size_t i = 0; i < values.size(); i += kLanes) {
    store(load(weights + i) * hn::IfThenElse(load(&values[i]) > all(0), all(tau), all(tau - 1)),
          out + i);
  }
}

bool agree_kernel(std::span<const double> a, std::span<const double> b) {
  Vector least = all(0);
  for (std::size_t i = 0; i < a.size(); i += kLanes)
    least = hn::Min(least, load(&a[i]) * load(&b[i]));
  return min_of(least) == 0;
}

}  // namespace
}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauline::detail {

HWY_EXPORT(count_kernel);
HWY_EXPORT(indices_kernel);
HWY_EXPORT(clipped_kernel);
HWY_EXPORT(signs_kernel);
HWY_EXPORT(agree_kernel);

double bound_holding(std::span<const double> values, std::size_t wanted, double guess) {
  constexpr int kProportionalTries = 3;
  double too_small = 1e-30;
  double enough = 1e150;
  for (int tries = 0; enough > 1.01 * too_small; ++tries) {
    // Near zero the count mostly grows in step with the bound; bisection takes over where it does
    // not.
    if (tries > kProportionalTries || !(guess > too_small && guess < enough))
      guess = std::sqrt(too_small * enough);
    const double share =
        (static_cast<double>(HWY_DYNAMIC_DISPATCH(count_kernel)(values, -guess, guess)) + 1) /
        (static_cast<double>(wanted) + 1);
    if (share > 0.85 && share < 1.15) return guess;
    (share < 1 ? too_small : enough) = guess;
    guess /= share;
  }
  return enough;
}

std::vector<std::size_t> indices_within(std::span<const double> values, double low, double high) {
  std::vector<std::size_t> indices(HWY_DYNAMIC_DISPATCH(count_kernel)(values, low, high));
  HWY_DYNAMIC_DISPATCH(indices_kernel)(values, low, high, indices.data());
  return indices;
}

void weigh_clipped(std::span<const double> values, const double* weights, double limit,
                   double shift, double* out) {
  HWY_DYNAMIC_DISPATCH(clipped_kernel)(values, weights, limit, shift, out);
}

void weigh_signs(std::span<const double> values, const double* weights, double tau, double* out) {
  HWY_DYNAMIC_DISPATCH(signs_kernel)(values, weights, tau, out);
}

bool agree_in_sign(std::span<const double> a, std::span<const double> b) {
  return HWY_DYNAMIC_DISPATCH(agree_kernel)(a, b);
}

}  // namespace tauline::detail
#endif
// NOLINTEND(misc-definitions-in-headers, misc-anonymous-namespace-in-header)
