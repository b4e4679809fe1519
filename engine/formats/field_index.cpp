#include "formats/field_index.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formats/field_index.cpp"
#include <hwy/foreach_target.h>

#include "estimators/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::formats::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr std::size_t kBlock = 64;
constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

/// A bit for each byte of the block.
HWY_INLINE std::uint64_t places_of(char wanted, const char* block) {
  const hn::CappedTag<std::uint8_t, kBlock> bytes;
  std::uint64_t places = 0;
  for (std::size_t i = 0; i < kBlock; i += hn::MaxLanes(bytes)) {
    const auto part = hn::LoadU(
        bytes, reinterpret_cast<const std::uint8_t*>(block + i));  // NOLINT(*-reinterpret-cast)
    places |= detail::HWY_NAMESPACE::bits_of(
                  bytes, part == hn::Set(bytes, static_cast<std::uint8_t>(wanted)))
              << i;
  }
  return places;
}

HWY_INLINE std::uint32_t ones(std::uint64_t bits) {
  return static_cast<std::uint32_t>(std::popcount(bits));
}

std::size_t breaks_kernel(std::string_view text) {
  std::size_t count = 0;
  for (; text.size() >= kBlock; text.remove_prefix(kBlock))
    count += ones(places_of('\n', text.data()));  // NOLINT(*-stringview-data-usage)
  return count + static_cast<std::size_t>(std::ranges::count(text, '\n'));
}

// The number of marks in a block cannot be predicted, so they are written in fixed groups, and the
// surplus is overwritten.
std::size_t index_kernel(std::string_view text, char delimiter, std::uint32_t* HWY_RESTRICT starts,
                         FieldIndex::Counts* HWY_RESTRICT lines) {
  FieldIndex::Counts seen{0, 0};
  std::size_t line_count = 0;
  std::array<char, kBlock> tail{};
  for (std::uint32_t at = 0; at < text.size(); at += kBlock) {
    const char* block = &text[at];
    std::uint64_t inside = ~std::uint64_t{0};
    if (text.size() - at < kBlock) {
      inside >>= kBlock - text.copy(tail.data(), kBlock, at);
      block = tail.data();
    }
    std::uint64_t breaks = places_of('\n', block);
    std::uint64_t ends = (breaks | places_of(delimiter, block)) & inside;
    const std::uint64_t quotes = places_of('"', block);
    FieldIndex::Counts* line = lines + line_count;
    line_count += ones(breaks);
    do {  // NOLINT(*-do-while)
      const std::uint64_t through = breaks ^ (breaks - 1);
      *line++ = {seen.fields + ones(ends & through), seen.quotes + ones(quotes & through)};
      breaks &= breaks - 1;
    } while (breaks != 0);
    std::uint32_t* start = starts + seen.fields;
    seen = {seen.fields + ones(ends), seen.quotes + ones(quotes)};
    do {  // NOLINT(*-do-while)
      TAULINE_UNROLL for (int i = 0; i < 8; ++i) {
        *start++ = at + 1 + static_cast<std::uint32_t>(std::countr_zero(ends));
        ends &= ends - 1;
        HWY_FENCE;  // Gathering the eight into a vector first would be slower.
      }
    } while (ends != 0);
  }
  return line_count;
}

#if HWY_TARGET == HWY_SCALAR

bool decimals_kernel(const char* /*text*/, const std::uint32_t* /*starts*/,
                     std::span<const std::uint32_t> firsts, bool /*last*/, char /*mark*/,
                     double* out) {
  std::fill_n(out, firsts.size(), kNone);
  return false;
}

#else

using detail::HWY_NAMESPACE::all;
using detail::HWY_NAMESPACE::kLanes;
using detail::HWY_NAMESPACE::kTag;
using detail::HWY_NAMESPACE::load;
using detail::HWY_NAMESPACE::store;
using detail::HWY_NAMESPACE::Vector;
constexpr hn::RebindToUnsigned<decltype(kTag)> kWords;
constexpr hn::Repartition<std::uint8_t, decltype(kTag)> kBytes;
using Words = hn::Vec<decltype(kWords)>;

/// Each word holds eight digits, the first in its lowest byte.
HWY_INLINE Vector value_of(const std::uint64_t* words) {
  const Words digits = hn::Load(kWords, words);
  const hn::Repartition<std::uint16_t, decltype(kTag)> pairs;
  const hn::Repartition<std::uint32_t, decltype(kTag)> fours;
  const auto by_two =
      hn::ShiftRight<8>(hn::BitCast(pairs, digits) * hn::Set(pairs, (10U << 8U) + 1));
  const auto by_four =
      hn::ShiftRight<16>(hn::BitCast(fours, by_two) * hn::Set(fours, (100U << 16U) + 1));
  const Words whole = hn::MulEven(by_four, hn::Set(fours, 10'000)) +
                      hn::ShiftRight<32>(hn::BitCast(kWords, by_four));
  return hn::Or(hn::BitCast(kTag, whole), all(0x1p52)) - all(0x1p52);
}

/// Eight bytes of each field's window.
struct Half {
  /// Each byte of `distances` is how far that byte is from the end; `lengths` is in every byte.
  HWY_INLINE Half(Words text, std::uint64_t distances, Words lengths, char mark) {
    const auto distance = hn::BitCast(kBytes, hn::Set(kWords, distances));
    const auto length = hn::BitCast(kBytes, lengths);
    const auto byte = [](int value)
                          HWY_ATTR { return hn::Set(kBytes, static_cast<std::uint8_t>(value)); };
    const auto own = hn::IfThenElse(distance > length, byte('0'), hn::BitCast(kBytes, text));
    const auto minus = hn::And(distance == length, own == byte('-'));
    sign = hn::BitCast(kWords, hn::IfThenElseZero(minus, byte(1)));
    point = hn::BitCast(kWords, hn::IfThenElseZero(own == byte(mark), byte(1)));
    digits = hn::BitCast(kWords, hn::IfThenZeroElse(minus, own - byte('0')));
  }

  /// All bits up to and including the mark.
  [[nodiscard]] HWY_INLINE Words through_point() const {
    return hn::IfThenZeroElse(point == hn::Zero(kWords),
                              hn::ShiftLeft<8>(point) - hn::Set(kWords, 1));
  }

  Words digits, point, sign;
};

constexpr std::size_t kAtOnce = 128;

/// Fields on their way to numbers. Short loops over these overlap better than one long one.
struct alignas(64) Stages {
  std::array<std::uint64_t, kAtOnce> fronts, backs, lengths, points;
  std::array<double, kAtOnce> factors;
};

/// Leaves only digits in the fronts and backs.
HWY_INLINE void take_apart(Stages& stages, std::size_t i, char mark) {
  const Words front_text = hn::Load(kWords, &stages.fronts[i]);
  const Words back_text = hn::Load(kWords, &stages.backs[i]);
  const Words lengths = hn::Load(kWords, &stages.lengths[i]);
  const Words zero = hn::Zero(kWords);
  alignas(16) static constexpr std::array<std::uint8_t, 16> kLowest = {0, 0, 0, 0, 0, 0, 0, 0,
                                                                       8, 8, 8, 8, 8, 8, 8, 8};
  const Words spread = hn::BitCast(
      kWords,
      hn::TableLookupBytes(hn::BitCast(kBytes, lengths), hn::LoadDup128(kBytes, kLowest.data())));
  const Half front(front_text, 0x090a0b0c0d0e0f10, spread, mark);
  const Half back(back_text, 0x0102030405060708, spread, mark);

  // The digits before the mark move up over it. A second mark stays, and is not a digit.
  const auto choose = [](Words mask, Words yes, Words no)
                          HWY_ATTR { return (mask & yes) | hn::AndNot(mask, no); };
  const Words high =
      choose(hn::IfThenElse(back.point == zero, front.through_point(), hn::Not(zero)),
             hn::ShiftLeft<8>(front.digits), front.digits);
  const Words low =
      choose(back.through_point(), hn::ShiftLeft<8>(back.digits) | hn::ShiftRight<56>(front.digits),
             back.digits);
  const Words last = hn::ShiftRight<56>(back_text) ^ hn::Set(kWords, '0');
  const auto worst = hn::Max(hn::Max(hn::BitCast(kBytes, high), hn::BitCast(kBytes, low)),
                             hn::BitCast(kBytes, last));
  const Words wrong = hn::BitCast(kWords, hn::SaturatedSub(worst, hn::Set(kBytes, 9))) |
                      hn::ShiftRight<4>(lengths - hn::Set(kWords, 1));

  // Read as a digit, the mark's place is the power of ten to divide by.
  const auto is_zero = [zero](Words words) HWY_ATTR { return hn::RebindMask(kTag, words == zero); };
  const Words point = front.point | back.point;
  const Vector size = hn::IfThenElse(is_zero(front.point), all(1), all(1e8));
  const Vector factor = hn::IfThenElse(is_zero(front.sign | back.sign), size, hn::Neg(size));
  hn::Store(high, kWords, &stages.fronts[i]);
  hn::Store(low, kWords, &stages.backs[i]);
  hn::Store(hn::IfThenElse(point == zero, hn::Set(kWords, 1ULL << 56U), point), kWords,
            &stages.points[i]);
  store(hn::IfThenElse(is_zero(wrong), factor, all(kNone)), &stages.factors[i]);
}

bool decimals_kernel(const char* text, const std::uint32_t* starts,
                     std::span<const std::uint32_t> firsts, bool last, char mark, double* out) {
  Stages stages;  // NOLINT(*-member-init)
  Vector total = all(0);
  for (; !firsts.empty(); out += kAtOnce) {
    const std::size_t count = std::min(kAtOnce, firsts.size());
    const auto copy = [&](std::size_t i, std::size_t first) {
      const char* end = text + starts[first + 1] - 1;
      if (last && end[-1] == '\r') --end;
      std::memcpy(&stages.fronts[i], end - 16, 8);
      std::memcpy(&stages.backs[i], end - 8, 8);
      stages.lengths[i] = static_cast<std::uint64_t>(end - text) - starts[first];
      HWY_FENCE;  // As above.
    };
    for (std::size_t i = 0; i < count; ++i) copy(i, firsts[i]);
    for (std::size_t i = count; i % kLanes != 0; ++i) copy(i, firsts[0]);
    for (std::size_t i = 0; i < count; i += kLanes) take_apart(stages, i, mark);
    for (std::size_t i = 0; i < count; i += kLanes) {
      store(hn::MulAdd(value_of(&stages.fronts[i]), all(1e8), value_of(&stages.backs[i])), out + i);
    }
    // One rounding only: with a mark there are at most 15 digits, and without one the divisor is 1.
    for (std::size_t i = 0; i < count; i += kLanes) {
      store(load(out + i) / (value_of(&stages.points[i]) * load(&stages.factors[i])), out + i);
      total += load(&stages.factors[i]);
    }
    firsts = firsts.subspan(count);
  }
  return hn::AllFalse(kTag, hn::IsNaN(total));
}

#endif

}  // namespace
}  // namespace tauline::formats::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauline::formats {

HWY_EXPORT(index_kernel);
HWY_EXPORT(decimals_kernel);
HWY_EXPORT(breaks_kernel);

std::size_t count_line_breaks(std::string_view text) {
  return HWY_DYNAMIC_DISPATCH(breaks_kernel)(text);
}

void FieldIndex::build(std::string_view text, char delimiter) {
  constexpr std::size_t kSurplus = 16;
  starts_.resize(std::max(starts_.size(), text.size() + kSurplus));
  lines_.resize(starts_.size());
  text_ = text.data();
  line_count_ = HWY_DYNAMIC_DISPATCH(index_kernel)(text, delimiter, &starts_[1], &lines_[1]);
}

bool FieldIndex::read_decimals(std::span<const std::uint32_t> firsts, std::size_t column, bool last,
                               char mark, double* out) const {
  return HWY_DYNAMIC_DISPATCH(decimals_kernel)(text_, starts_.data() + column, firsts, last, mark,
                                               out);
}

}  // namespace tauline::formats
#endif
