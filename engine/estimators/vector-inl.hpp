// What every kernel shares. Highway includes this once for each instruction set, hence the toggle.
#if defined(TAULINE_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TAULINE_VECTOR_INL
#undef TAULINE_VECTOR_INL
#else
#define TAULINE_VECTOR_INL
#endif

#include <hwy/highway.h>

#include "estimators/numeric.hpp"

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
/// The first `count` of values that lie `stride` apart; the other lanes repeat the last of them.
HWY_INLINE Vector gather(const double* from, std::size_t stride, std::size_t count) {
  if (count == 1) return all(*from);
  if (count == kLanes && stride == 1) return load(from);
  return assemble(kTag, [=](std::size_t lane) { return from[std::min(lane, count - 1) * stride]; });
}
HWY_INLINE Vector clamp(Vector value, Vector low, Vector high) {
  return hn::Min(hn::Max(value, low), high);
}
HWY_INLINE double sum_of(Vector value) { return hn::GetLane(hn::SumOfLanes(kTag, value)); }
HWY_INLINE double min_of(Vector value) { return hn::GetLane(hn::MinOfLanes(kTag, value)); }
HWY_INLINE double max_of(Vector value) { return hn::GetLane(hn::MaxOfLanes(kTag, value)); }

/// 1 or 0. The compiler would make a branch of a plain comparison, which no predictor can learn.
HWY_INLINE double is_positive(double value) {
  const hn::CappedTag<double, 1> one;
  return hn::GetLane(hn::IfThenElseZero(hn::Set(one, value) > hn::Zero(one), hn::Set(one, 1)));
}

using detail::clamp;

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
