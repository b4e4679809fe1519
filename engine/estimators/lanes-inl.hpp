// Arithmetic on one value for each learner, whatever the width of the machine's vectors.
#if defined(TAULINE_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TAULINE_LANES_INL
#undef TAULINE_LANES_INL
#else
#define TAULINE_LANES_INL
#endif

#include <array>

#include "estimators/vector-inl.hpp"
#include "tauline/detail/learners.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {

inline constexpr std::size_t kParts = kLearners / kLanes;

class Lanes {
 public:
  Lanes() = default;
  HWY_INLINE Lanes(double value) { parts_.fill(all(value)); }  // NOLINT(*-explicit-*)
  HWY_INLINE Lanes(const PerLearner& values) {                 // NOLINT(*-explicit-*)
    for (std::size_t i = 0; i < kParts; ++i) parts_[i] = hn::Load(kTag, &values.lane[i * kLanes]);
  }

  /// For values that were just written one by one.
  static HWY_INLINE Lanes of(const PerLearner& values) {
    Lanes result;
    for (std::size_t i = 0; i < kParts; ++i) {
      result.parts_[i] = assemble(kTag, [&](std::size_t k) { return values.lane[k]; }, i * kLanes);
    }
    return result;
  }

  HWY_INLINE void store_in(PerLearner& values) const {
    for (std::size_t i = 0; i < kParts; ++i) hn::Store(parts_[i], kTag, &values.lane[i * kLanes]);
  }

  [[nodiscard]] HWY_INLINE double sum() const {
    Vector total = parts_[0];
    for (std::size_t i = 1; i < kParts; ++i) total += parts_[i];
    return sum_of(total);
  }

  [[nodiscard]] HWY_INLINE double least() const {
    Vector least = parts_[0];
    for (std::size_t i = 1; i < kParts; ++i) least = hn::Min(least, parts_[i]);
    return min_of(least);
  }

  template <class Operation, class... Operands>
  static HWY_INLINE Lanes map(Operation operation, const Operands&... operands) {
    Lanes result;
    for (std::size_t i = 0; i < kParts; ++i) result.parts_[i] = operation(operands.parts_[i]...);
    return result;
  }

 private:
  std::array<Vector, kParts> parts_;
};

HWY_INLINE Lanes operator+(const Lanes& a, const Lanes& b) {
  return Lanes::map([](Vector x, Vector y) HWY_ATTR { return x + y; }, a, b);
}
HWY_INLINE Lanes operator-(const Lanes& a, const Lanes& b) {
  return Lanes::map([](Vector x, Vector y) HWY_ATTR { return x - y; }, a, b);
}
HWY_INLINE Lanes operator*(const Lanes& a, const Lanes& b) {
  return Lanes::map([](Vector x, Vector y) HWY_ATTR { return x * y; }, a, b);
}
HWY_INLINE Lanes operator/(const Lanes& a, const Lanes& b) {
  return Lanes::map([](Vector x, Vector y) HWY_ATTR { return x / y; }, a, b);
}
HWY_INLINE Lanes min(const Lanes& a, const Lanes& b) {
  return Lanes::map([](Vector x, Vector y) HWY_ATTR { return hn::Min(x, y); }, a, b);
}
HWY_INLINE Lanes max(const Lanes& a, const Lanes& b) {
  return Lanes::map([](Vector x, Vector y) HWY_ATTR { return hn::Max(x, y); }, a, b);
}
/// a * b + c
HWY_INLINE Lanes mul_add(const Lanes& a, const Lanes& b, const Lanes& c) {
  return Lanes::map([](Vector x, Vector y, Vector z) HWY_ATTR { return hn::MulAdd(x, y, z); }, a, b,
                    c);
}
HWY_INLINE Lanes clamp(const Lanes& value, const Lanes& low, const Lanes& high) {
  return min(max(value, low), high);
}

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
