// Element-wise arithmetic on a value for each record or each learner, at any vector width.
#if defined(TAULINE_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TAULINE_LANES_INL
#undef TAULINE_LANES_INL
#else
#define TAULINE_LANES_INL
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "estimators/forecaster/simd/part-inl.hpp"
#include "estimators/forecaster/tile.hpp"

// GCC does not apply the instruction set of the namespace to a friend that a class defines.
#define TAULINE_FRIEND friend HWY_INLINE HWY_ATTR

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {

using part::Part;

template <std::size_t kSize, class = std::make_index_sequence<kSize / kLanes>>
class Lanes;

/// A LaneArray in registers. A double or a LaneArray converts to it, so one operand of this type
/// is enough in an expression. Operations expand over `kPart`, which compiles far faster than
/// loops.
template <std::size_t kSize, std::size_t... kPart>
class Lanes<kSize, std::index_sequence<kPart...>> {
 public:
  Lanes() = default;
  // NOLINTBEGIN(*-explicit-*)
  HWY_INLINE Lanes(double value) : parts_{(void(kPart), part::broadcast(value))...} {}
  HWY_INLINE Lanes(const LaneArray<kSize>& values) : Lanes(load(values.lanes.data())) {}
  // NOLINTEND(*-explicit-*)

  static HWY_INLINE Lanes load(const double* from) {
    return of(part::load(from + (kPart * kLanes))...);
  }
  /// Lane i is value_of(i).
  static HWY_INLINE Lanes generate(auto value_of) {
    return of(part::generate(value_of, kPart * kLanes)...);
  }
  /// Loads `count` values that lie `stride` apart. The other lanes repeat the last of them.
  static HWY_INLINE Lanes gather(const double* from, std::size_t stride, std::size_t count) {
    if (count == kSize && stride == 1) return load(from);
    return generate([=](std::size_t lane) { return from[std::min(lane, count - 1) * stride]; });
  }
  /// Lane i is each[i].sum(), up to round-off.
  template <class Other>
  static HWY_INLINE Lanes sums_of(const std::array<Other, kSize>& each) {
    return of(pairwise_sums<kLanes>(&each[kPart * kLanes])...);
  }

  HWY_INLINE void store(double* to) const {
    (part::store(parts_[kPart], to + (kPart * kLanes)), ...);
  }
  HWY_INLINE void store(LaneArray<kSize>& to) const { store(to.lanes.data()); }

  /// The sum of the machine vectors.
  [[nodiscard]] HWY_INLINE Part folded() const { return (... + parts_[kPart]); }
  [[nodiscard]] HWY_INLINE double sum() const { return part::sum(folded()); }
  [[nodiscard]] HWY_INLINE double least() const {
    Part result = parts_[0];
    ((result = kPart == 0 ? result : part::min(result, parts_[kPart])), ...);
    return part::least(result);
  }
  /// The first lane that is above the limit, or the number of lanes.
  [[nodiscard]] HWY_INLINE std::size_t first_above(double limit) const {
    const std::uint64_t bits = (... | (part::above(parts_[kPart], limit) << (kPart * kLanes)));
    return bits == 0 ? kSize : static_cast<std::size_t>(std::countr_zero(bits));
  }

  /// Moves each value up by `kBy` lanes, and fills the first ones.
  template <std::size_t kBy = 1>
  [[nodiscard]] HWY_INLINE Lanes delayed(double fill) const {
    if constexpr (kBy >= kLanes) {
      return of(earlier<kPart, kBy / kLanes>(fill)...);
    } else {
      return of(part::shift_in<kBy>(earlier<kPart, 1>(fill), parts_[kPart])...);
    }
  }
  /// Zeroes the lanes from `count` on.
  [[nodiscard]] HWY_INLINE Lanes first(std::size_t count) const {
    const Lanes indices = generate([](std::size_t lane) { return static_cast<double>(lane); });
    return if_less(indices, static_cast<double>(count), *this, 0.0);
  }

  TAULINE_FRIEND Lanes operator+(const Lanes& a, const Lanes& b) {
    return of((a.parts_[kPart] + b.parts_[kPart])...);
  }
  TAULINE_FRIEND Lanes operator-(const Lanes& a, const Lanes& b) {
    return of((a.parts_[kPart] - b.parts_[kPart])...);
  }
  TAULINE_FRIEND Lanes operator*(const Lanes& a, const Lanes& b) {
    return of((a.parts_[kPart] * b.parts_[kPart])...);
  }
  TAULINE_FRIEND Lanes operator/(const Lanes& a, const Lanes& b) {
    return of((a.parts_[kPart] / b.parts_[kPart])...);
  }
  /// a * b + c
  TAULINE_FRIEND Lanes mul_add(const Lanes& a, const Lanes& b, const Lanes& c) {
    return of(part::mul_add(a.parts_[kPart], b.parts_[kPart], c.parts_[kPart])...);
  }
  TAULINE_FRIEND Lanes min(const Lanes& a, const Lanes& b) {
    return of(part::min(a.parts_[kPart], b.parts_[kPart])...);
  }
  TAULINE_FRIEND Lanes max(const Lanes& a, const Lanes& b) {
    return of(part::max(a.parts_[kPart], b.parts_[kPart])...);
  }
  TAULINE_FRIEND Lanes clamp(const Lanes& value, const Lanes& low, const Lanes& high) {
    return min(max(value, low), high);
  }
  TAULINE_FRIEND Lanes clip(const Lanes& value, double limit) {
    return clamp(value, -limit, limit);
  }
  TAULINE_FRIEND Lanes abs(const Lanes& a) { return of(part::abs(a.parts_[kPart])...); }
  TAULINE_FRIEND Lanes sqrt(const Lanes& a) { return of(part::sqrt(a.parts_[kPart])...); }
  /// a < b ? then : otherwise
  TAULINE_FRIEND Lanes if_less(const Lanes& a, const Lanes& b, const Lanes& then,
                               const Lanes& otherwise) {
    return of(part::if_less(a.parts_[kPart], b.parts_[kPart], then.parts_[kPart],
                            otherwise.parts_[kPart])...);
  }

 private:
  static HWY_INLINE Lanes of(auto... parts) {
    Lanes result;
    ((result.parts_[kPart] = parts), ...);
    return result;
  }

  template <std::size_t kIndex, std::size_t kBy>
  [[nodiscard]] HWY_INLINE Part earlier(double fill) const {
    if constexpr (kIndex < kBy) {
      return part::broadcast(fill);
    } else {
      return parts_[kIndex - kBy];
    }
  }

  template <std::size_t kCount>
  static HWY_INLINE Part pairwise_sums(const auto* each) {
    if constexpr (kCount == 1) {
      return each->folded();
    } else {
      return part::pair_sums(pairwise_sums<kCount / 2>(each),
                             pairwise_sums<kCount / 2>(each + (kCount / 2)));
    }
  }

  Part parts_[sizeof...(kPart)];  // NOLINT(*-c-arrays)
};

inline constexpr std::size_t kLearnerLanes = padded(kLearners);
inline constexpr std::size_t kFeatureLanes = padded(2 * kFeatures);

using RecordLanes = Lanes<kTile>;
using LearnerLanes = Lanes<kLearnerLanes>;
using FeatureLanes = Lanes<kFeatureLanes>;

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
