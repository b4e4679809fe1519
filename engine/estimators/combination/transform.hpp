#pragma once

#include <cmath>

#include "estimators/numeric.hpp"

namespace tauline::detail {

/// asinh((y - origin) / unit): linear near the origin, and logarithmic far from it. It rises, so
/// the quantiles of the result are those of y.
struct AsinhTransform {
  [[nodiscard]] double forward(double y) const {
    const double size = clip(saturate(y - origin) / unit, 1e100);
    return std::copysign(std::log(std::abs(size) + std::sqrt((size * size) + 1)), size);
  }
  [[nodiscard]] double inverse(double z) const {
    const double growth = std::exp(clip(z, 232));
    return saturate(origin + saturate(unit * (0.5 * (growth - (1 / growth)))));
  }
  /// Re-expresses a result of `other`.
  [[nodiscard]] double from(const AsinhTransform& other, double z) const {
    return *this == other ? z : forward(other.inverse(z));
  }

  bool operator==(const AsinhTransform&) const = default;
  void serialize(auto& archive) { archive(origin, unit); }

  double origin = 0;
  double unit = 1;
};

}  // namespace tauline::detail
