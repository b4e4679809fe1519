// Arithmetic on eight values, one for each learner or for each record of a tile, whatever the width
// of the machine's vectors.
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

  /// For values that lie apart, or were just written one by one.
  static HWY_INLINE Lanes of(auto value_of) {
    Lanes result;
    for (std::size_t i = 0; i < kParts; ++i)
      result.parts_[i] = assemble(kTag, value_of, i * kLanes);
    return result;
  }

  static HWY_INLINE Lanes at(const double* values) {
    Lanes result;
    for (std::size_t i = 0; i < kParts; ++i) result.parts_[i] = load(values + (i * kLanes));
    return result;
  }

  /// The first `count` of values that lie `stride` apart; the other lanes repeat the last of them.
  static HWY_INLINE Lanes gather(const double* from, std::size_t stride, std::size_t count) {
    if (count == kLearners && stride == 1) return at(from);
    return of([=](std::size_t lane) { return from[std::min(lane, count - 1) * stride]; });
  }

  /// Lane i is the sum of the lanes of each[i].
  static HWY_INLINE Lanes sums_of(const std::array<Lanes, kLearners>& each) {
    Lanes result;
    TAULINE_UNROLL for (std::size_t i = 0; i < kParts; ++i) {
      result.parts_[i] = pair_up<kLanes>(&each[i * kLanes]);
    }
    return result;
  }

  HWY_INLINE void store_at(double* values) const {
    for (std::size_t i = 0; i < kParts; ++i) store(parts_[i], values + (i * kLanes));
  }
  HWY_INLINE void store_in(PerLearner& values) const {
    for (std::size_t i = 0; i < kParts; ++i) hn::Store(parts_[i], kTag, &values.lane[i * kLanes]);
  }

  [[nodiscard]] HWY_INLINE double sum() const { return sum_of(folded()); }

  /// Moves each value up by `kBy` lanes, and fills the first ones.
  template <std::size_t kBy = 1>
  [[nodiscard]] HWY_INLINE Lanes delayed(double fill) const {
    Lanes result = fill;
    if constexpr (kBy >= kLanes) {
      for (std::size_t i = kBy / kLanes; i < kParts; ++i)
        result.parts_[i] = parts_[i - (kBy / kLanes)];
    } else {
      const hn::RebindToSigned<decltype(kTag)> whole;
      const auto places = hn::And(hn::Iota(whole, kLanes - kBy), hn::Set(whole, kLanes - 1));
      Vector before = all(fill);
      for (std::size_t i = 0; i < kParts; ++i) {
        const Vector turned = hn::TableLookupLanes(parts_[i], hn::IndicesFromVec(kTag, places));
        result.parts_[i] = hn::IfThenElse(hn::FirstN(kTag, kBy), before, turned);
        before = turned;
      }
    }
    return result;
  }

  /// The first lane that is above the limit, or the number of lanes.
  [[nodiscard]] HWY_INLINE std::size_t first_above(double limit) const {
    for (std::size_t i = 0; i < kParts; ++i) {
      const auto above = parts_[i] > all(limit);
      if (!hn::AllFalse(kTag, above)) [[unlikely]] {
        return (i * kLanes) + static_cast<std::size_t>(hn::FindFirstTrue(kTag, above));
      }
    }
    return kLearners;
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
  [[nodiscard]] HWY_INLINE Vector folded() const {
    Vector total = parts_[0];
    for (std::size_t i = 1; i < kParts; ++i) total += parts_[i];
    return total;
  }

  template <std::size_t kCount>
  static HWY_INLINE Vector pair_up(const Lanes* each) {
    if constexpr (kCount == 1) {
      return each->folded();
    } else {
      const auto low = pair_up<kCount / 2>(each);
      const auto high = pair_up<kCount / 2>(each + (kCount / 2));
      return ConcatEven(kTag, high, low) + ConcatOdd(kTag, high, low);
    }
  }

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
HWY_INLINE Lanes clip(const Lanes& value, double limit) { return clamp(value, -limit, limit); }
HWY_INLINE Lanes abs(const Lanes& a) {
  return Lanes::map([](Vector x) HWY_ATTR { return hn::Abs(x); }, a);
}
HWY_INLINE Lanes sqrt(const Lanes& a) {
  return Lanes::map([](Vector x) HWY_ATTR { return hn::Sqrt(x); }, a);
}
/// a < b ? then : otherwise
HWY_INLINE Lanes if_less(const Lanes& a, const Lanes& b, const Lanes& then,
                         const Lanes& otherwise) {
  return Lanes::map([](Vector x, Vector y, Vector yes, Vector no)
                        HWY_ATTR { return hn::IfThenElse(x < y, yes, no); },
                    a, b, then, otherwise);
}
/// Zeroes the lanes from `count` on.
HWY_INLINE Lanes first_of(const Lanes& values, std::size_t count) {
  static constexpr PerLearner kPlaces = {{0, 1, 2, 3, 4, 5, 6, 7}};
  return if_less(kPlaces, static_cast<double>(count), values, 0.0);
}

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
