#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace tauline::detail {

/// In seconds, like every time here.
struct Period {
  std::int64_t length;
  std::int64_t finest_slot;
};
inline constexpr Period kHourPeriod{3600, 60};
inline constexpr Period kDayPeriod{86'400, 300};
inline constexpr Period kWeekPeriod{604'800, 900};

/// What a value has been in each slot of a period, such as every five minutes of the day. Memory
/// grows with the part of the period that has passed.
class SeasonalProfile {
 public:
  struct Slot {
    double mean = 0;  ///< Robust, over the latest periods.
    float deviation = 0;
    float error = 0;  ///< The mean of the errors that came with the values.
    std::uint8_t periods = 0;
    void serialize(auto& archive) { archive(mean, deviation, error, periods); }
  };

  /// One that stays empty.
  SeasonalProfile() = default;
  /// `resolution` must divide an hour. Each period moves a mean by `rate`; at 1 the mean is just
  /// the last period's value.
  SeasonalProfile(const Period& period, std::int64_t resolution, double rate)
      : width_(std::max(resolution, period.finest_slot)),
        slot_count_(period.length / width_),
        rate_(rate) {}

  /// Null if no earlier period had a value there.
  [[nodiscard]] const Slot* at(std::int64_t time) const;
  /// The mean of the means of the slots within `reach` of that at this time.
  [[nodiscard]] std::optional<double> smoothed(std::int64_t time, std::int64_t reach) const;
  /// A slot takes the mean of its values once a value for another slot arrives.
  void add(std::int64_t time, double value, double error);
  /// Re-expresses the values on another scale.
  void transform(auto function) {
    for (Slot& slot : slots_) slot.mean = function(slot.mean);
    open_value_ = function(open_value_);
  }

  void serialize(auto& archive) {
    archive(slot_count_, width_, rate_, first_, open_, open_count_, open_value_, open_error_,
            slots_);
  }

 private:
  [[nodiscard]] std::int64_t number_of(std::int64_t time) const;
  [[nodiscard]] std::size_t place_of(std::int64_t number) const;
  void close_slot();

  std::int64_t width_ = 1;
  std::int64_t slot_count_ = 0;
  double rate_ = 0;
  // Slots are numbered from 1970 on.
  std::int64_t first_ = 0;  // The one at the start of `slots_`.
  std::int64_t open_ = 0;
  double open_count_ = 0;
  double open_value_ = 0;
  double open_error_ = 0;
  std::vector<Slot> slots_;
};

}  // namespace tauline::detail
