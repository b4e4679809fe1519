#include "estimators/combination/seasonal_profile.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "estimators/combination/constants.hpp"
#include "estimators/numeric.hpp"

namespace tauline::detail {

std::int64_t SeasonalProfile::number_of(std::int64_t time) const {
  // Slots begin a little early, as records that are due on the minute come a little early or late.
  const std::int64_t shifted = time + std::min<std::int64_t>(width_ / 8, 20);
  return (shifted / width_) - (shifted % width_ < 0 ? 1 : 0);
}

std::size_t SeasonalProfile::place_of(std::int64_t number) const {
  const std::int64_t place = (number - first_) % slot_count_;
  return static_cast<std::size_t>(place < 0 ? place + slot_count_ : place);
}

const SeasonalProfile::Slot* SeasonalProfile::at(std::int64_t time) const {
  if (slots_.empty()) return nullptr;
  const std::size_t place = place_of(number_of(time));
  return place < slots_.size() && slots_[place].periods > 0 ? &slots_[place] : nullptr;
}

std::optional<double> SeasonalProfile::smoothed(std::int64_t time, std::int64_t reach) const {
  if (std::ssize(slots_) < slot_count_ - reach || slots_.empty()) return std::nullopt;
  double sum = 0;
  double count = 0;
  std::size_t place = place_of(number_of(time) - reach);
  for (std::int64_t i = -reach; i <= reach; ++i) {
    if (place < slots_.size() && slots_[place].periods > 0) {
      sum += slots_[place].mean;
      count += 1;
    }
    if (std::cmp_equal(++place, slot_count_)) place = 0;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

void SeasonalProfile::add(std::int64_t time, double value, double error) {
  if (slot_count_ < 2) return;
  const std::int64_t number = number_of(time);
  if (open_count_ == 0) first_ = open_ = number;
  if (number != open_) close_slot();
  open_ = number;
  open_count_ += 1;
  open_value_ = std::lerp(open_value_, value, 1 / open_count_);
  open_error_ += (error - open_error_) / open_count_;
}

void SeasonalProfile::close_slot() {
  const std::size_t place = place_of(open_);
  if (place >= slots_.size()) slots_.resize(place + 1);
  Slot& slot = slots_[place];
  slot.periods = static_cast<std::uint8_t>(std::min(slot.periods + 1, 255));
  const double share = 1.0 / slot.periods;
  double value = open_value_;
  if (slot.periods > 1) {
    const double before = slot.deviation;
    const double size = std::min(std::abs(value - slot.mean), 1e30);
    slot.deviation =
        static_cast<float>(before + (std::max(rate_, 1.0 / (slot.periods - 1)) * (size - before)));
    const double limit = combination::kProfileClip * before;
    if (slot.periods > 2 && rate_ < 1) value = clamp(value, slot.mean - limit, slot.mean + limit);
  }
  slot.mean = std::lerp(slot.mean, value, std::max(rate_, share));
  const double error_rate = std::max(combination::kSlotErrorRate, share);
  slot.error = static_cast<float>(slot.error + (error_rate * (open_error_ - slot.error)));
  open_count_ = open_value_ = open_error_ = 0;
}

}  // namespace tauline::detail
