// The machine vector from which Lanes are built, and its operations.
#if defined(TAULINE_PART_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TAULINE_PART_INL
#undef TAULINE_PART_INL
#else
#define TAULINE_PART_INL
#endif

#include <cmath>
#include <cstddef>

#include "estimators/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE::part {

#if HWY_TARGET != HWY_EMU128

using Part = Vector;

HWY_INLINE Part broadcast(double value) { return hn::Set(kTag, value); }
HWY_INLINE Part load(const double* from) { return hn::LoadU(kTag, from); }
HWY_INLINE void store(Part value, double* to) { hn::StoreU(value, kTag, to); }
/// Lane i is value_of(first + i).
HWY_INLINE Part generate(auto value_of, std::size_t first) {
  return assemble(kTag, value_of, first);
}

HWY_INLINE Part min(Part a, Part b) { return hn::Min(a, b); }
HWY_INLINE Part max(Part a, Part b) { return hn::Max(a, b); }
HWY_INLINE Part mul_add(Part a, Part b, Part c) { return hn::MulAdd(a, b, c); }
HWY_INLINE Part abs(Part a) { return hn::Abs(a); }
HWY_INLINE Part sqrt(Part a) { return hn::Sqrt(a); }
HWY_INLINE Part if_less(Part a, Part b, Part then, Part otherwise) {
  return hn::IfThenElse(a < b, then, otherwise);
}

HWY_INLINE double sum(Part a) { return sum_of(a); }
HWY_INLINE double least(Part a) { return min_of(a); }
/// Bit i is set if lane i is above the limit.
HWY_INLINE std::uint64_t above(Part a, double limit) { return bits_of(kTag, a > all(limit)); }
/// The sums of adjacent lanes: those of `low`, then those of `high`.
HWY_INLINE Part pair_sums(auto low, Part high) {
  return ConcatEven(kTag, high, low) + ConcatOdd(kTag, high, low);
}
/// The last `kBy` lanes of `before`, then the first lanes of `a`.
template <std::size_t kBy>
HWY_INLINE Part shift_in(Part before, Part a) {
  const hn::RebindToSigned<decltype(kTag)> integers;
  const auto rotation = hn::IndicesFromVec(
      kTag, hn::And(hn::Iota(integers, kLanes - kBy), hn::Set(integers, kLanes - 1)));
  return hn::IfThenElse(hn::FirstN(kTag, kBy), hn::TableLookupLanes(before, rotation),
                        hn::TableLookupLanes(a, rotation));
}

#else

// Highway emulates the baseline's vectors with a loop for each operation. The compiler's own
// vectors give the same results, and both compile and run several times faster.
using Part [[gnu::vector_size(16)]] = double;
using UnalignedPart [[gnu::vector_size(16), gnu::aligned(8)]] = double;

HWY_INLINE Part broadcast(double value) { return Part{value, value}; }
HWY_INLINE Part load(const double* from) { return *reinterpret_cast<const UnalignedPart*>(from); }
HWY_INLINE void store(Part value, double* to) { *reinterpret_cast<UnalignedPart*>(to) = value; }
HWY_INLINE Part generate(auto value_of, std::size_t first) {
  return Part{value_of(first), value_of(first + 1)};
}

// Like Highway's emulation, these two ignore an operand that is NaN.
// NOLINTBEGIN(misc-redundant-expression)
HWY_INLINE Part min(Part a, Part b) {
  const Part smaller = a < b ? a : b;
  return b == b ? smaller : a;
}
HWY_INLINE Part max(Part a, Part b) {
  const Part larger = a > b ? a : b;
  return b == b ? larger : a;
}
// NOLINTEND(misc-redundant-expression)
HWY_INLINE Part mul_add(Part a, Part b, Part c) { return (a * b) + c; }
HWY_INLINE Part abs(Part a) { return Part{std::abs(a[0]), std::abs(a[1])}; }
HWY_INLINE Part sqrt(Part a) { return Part{std::sqrt(a[0]), std::sqrt(a[1])}; }
HWY_INLINE Part if_less(Part a, Part b, Part then, Part otherwise) {
  return a < b ? then : otherwise;
}

HWY_INLINE double sum(Part a) { return 0.0 + a[0] + a[1]; }
HWY_INLINE double least(Part a) { return min(Part{a[1], a[0]}, a)[0]; }
HWY_INLINE std::uint64_t above(Part a, double limit) {
  return (a[0] > limit ? 1U : 0U) | (a[1] > limit ? 2U : 0U);
}
HWY_INLINE Part pair_sums(Part low, Part high) {
  return Part{low[0], high[0]} + Part{low[1], high[1]};
}
template <std::size_t kBy>
HWY_INLINE Part shift_in(Part before, Part a) {
  static_assert(kBy == 1);
  return Part{before[1], a[0]};
}

#endif

}  // namespace tauline::detail::HWY_NAMESPACE::part
HWY_AFTER_NAMESPACE();

#endif
