// What every kernel shares. Highway includes this once for each instruction set, hence the toggle.
#if defined(TAULINE_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TAULINE_VECTOR_INL
#undef TAULINE_VECTOR_INL
#else
#define TAULINE_VECTOR_INL
#endif

#include <hwy/highway.h>

#include <array>

#include "estimators/numeric.hpp"

// For short loops over arrays that should stay in registers. With a sanitizer's checks in every
// copy of the body, unrolled loops take minutes to compile.
#ifdef __SANITIZE_ADDRESS__
#define TAULINE_UNROLL
#else
#define TAULINE_UNROLL _Pragma("GCC unroll 8")
#endif

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::CappedTag<double, kWidth> kTag;
inline constexpr std::size_t kLanes = hn::MaxLanes(kTag);
using Vector = hn::Vec<decltype(kTag)>;

/// Builds a vector from scalars. Loading one that was just stored lane by lane would stall.
template <class Tag>
HWY_INLINE hn::Vec<Tag> assemble(Tag tag, auto value_of, std::size_t first = 0) {
  if constexpr (hn::MaxLanes(Tag()) == 1) {
    return hn::Set(tag, value_of(first));
  } else {
    const hn::Half<Tag> half;
    return Combine(tag, assemble(half, value_of, first + hn::MaxLanes(half)),
                   assemble(half, value_of, first));
  }
}

HWY_INLINE Vector all(double value) { return hn::Set(kTag, value); }
HWY_INLINE Vector load(const double* from) { return hn::LoadU(kTag, from); }
HWY_INLINE void store(Vector value, double* to) { hn::StoreU(value, kTag, to); }
HWY_INLINE std::uint64_t bits_of(auto tag, auto mask) {
  std::array<std::uint8_t, sizeof(std::uint64_t)> bits{};
  hn::StoreMaskBits(tag, mask, bits.data());
  return std::bit_cast<std::uint64_t>(bits);
}
/// How far each lane is past this element, in the vector that starts at element `first`.
HWY_INLINE Vector offsets_from(std::size_t element, std::size_t first) {
  static constexpr std::array<double, kWidth> kIndices = {0, 1, 2, 3, 4, 5, 6, 7};
  return load(kIndices.data()) -
         all(static_cast<double>(static_cast<std::ptrdiff_t>(element - first)));
}
HWY_INLINE auto lane_of(std::size_t element, std::size_t first) {
  return offsets_from(element, first) == all(0);
}
HWY_INLINE auto lanes_after(std::size_t element, std::size_t first) {
  return offsets_from(element, first) > all(0);
}
HWY_INLINE Vector clamp(Vector value, Vector low, Vector high) {
  return hn::Min(hn::Max(value, low), high);
}
HWY_INLINE double sum_of(Vector value) { return hn::GetLane(hn::SumOfLanes(kTag, value)); }

// Each returns the value of one of the lanes. Highway's emulated reductions do not: they start from
// the largest finite double, and return it if every lane is infinite.
#if HWY_TARGET == HWY_EMU128
HWY_INLINE double min_of(Vector value) {
  return hn::GetLane(hn::Min(hn::Reverse(kTag, value), value));
}
HWY_INLINE double max_of(Vector value) {
  return hn::GetLane(hn::Max(hn::Reverse(kTag, value), value));
}
static_assert(kLanes == 2);
#else
HWY_INLINE double min_of(Vector value) { return hn::GetLane(hn::MinOfLanes(kTag, value)); }
HWY_INLINE double max_of(Vector value) { return hn::GetLane(hn::MaxOfLanes(kTag, value)); }
#endif

using detail::clamp;
using detail::clip;

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
