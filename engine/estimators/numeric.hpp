#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

namespace tauline::detail {

inline constexpr double kLargest = std::numeric_limits<double>::max();
inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

/// Doubles in the widest vector; arrays that kernels read whole are padded to a multiple of it.
inline constexpr std::size_t kWidth = 8;

constexpr std::size_t padded(std::size_t size) { return (size + kWidth - 1) / kWidth * kWidth; }

/// Compiles without branches, unlike std::clamp.
constexpr double clamp(double value, double low, double high) {
  const double floored = value > low ? value : low;
  return floored < high ? floored : high;
}
constexpr double clip(double value, double limit) { return clamp(value, -limit, limit); }

/// Overflow ends at the largest finite double.
constexpr double saturate(double value) { return clip(value, kLargest); }

/// A result for the user: finite, and never -0.
constexpr double narrow(long double value) { return saturate(static_cast<double>(value)) + 0.0; }

/// Maps doubles to integers of the same order.
constexpr std::uint64_t ordered_bits(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  return bits ^ ((0 - (bits >> 63U)) | (1ULL << 63U));
}
constexpr double from_ordered_bits(std::uint64_t bits) {
  return std::bit_cast<double>((bits >> 63U) != 0 ? bits ^ (1ULL << 63U) : ~bits);
}

/// The weight at or below the tau-quantile. The slack makes 0.07 of 100 come to 7, not 8.
constexpr double target_weight(double tau, double total) {
  return tau * total * (1 - (2 * kEpsilon));
}

}  // namespace tauline::detail
