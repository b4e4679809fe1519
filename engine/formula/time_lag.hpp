#pragma once

#include <cstdint>
#include <vector>

#include "tauline/duration.hpp"

namespace tauline {

/// The values of one factor over the last `lag` of time. It keeps the first value of each
/// kSteps-th of the lag, so its memory is bounded.
class TimeLag {
 public:
  static constexpr std::int64_t kSteps = 4096;

  /// The last value kept at or before this time. Failing that the earliest, or 0.
  [[nodiscard]] double at(std::int64_t time) const;
  void add(std::int64_t time, double value, Duration lag);

  void serialize(auto& archive) { archive(entries_, last_time_); }

 private:
  struct Entry {
    std::int64_t time;
    double value;
    void serialize(auto& archive) { archive(time, value); }
  };

  [[nodiscard]] std::vector<Entry>::const_iterator first_after(std::int64_t time) const;

  std::vector<Entry> entries_;  // In the order of time.
  std::int64_t last_time_ = 0;
};

}  // namespace tauline
