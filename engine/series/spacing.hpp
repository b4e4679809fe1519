#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace tauline {

/// The usual time between a series' records, from the times of a few of them. One stray time or
/// one pause moves it little.
class Spacing {
 public:
  /// `record` is the place in the series of the one that came at this time.
  void observe(std::uint64_t record, std::int64_t nanoseconds) {
    const double time = static_cast<double>(nanoseconds) / 1e9;
    if (record_ > 0) {
      const auto records = static_cast<double>(record - record_);
      const double gap = std::max(time - time_, 0.0) / records;
      steady_ = std::abs(gap - gap_) < 0.005 * gap ? steady_ + 1 : 0;
      gap_ = gap;
      const bool trusted = seconds_ == 0 || record <= 16 || steady_ > 0;
      seconds_ = trusted ? gap : seconds_ + (0.25 * (std::min(gap, 3 * seconds_) - seconds_));
      span_ += records * std::min(gap, 3 * seconds_);
    }
    record_ = record;
    time_ = time;
  }

  [[nodiscard]] double seconds() const { return seconds_; }
  /// Whether records come by a clock, like the samples of a metric and unlike requests.
  [[nodiscard]] bool regular() const { return steady_ >= 2; }
  /// The seconds that the records cover, without long pauses.
  [[nodiscard]] double span() const { return span_; }

  void serialize(auto& archive) { archive(record_, time_, gap_, steady_, seconds_, span_); }

 private:
  std::uint64_t record_ = 0;
  double time_ = 0;
  double gap_ = 0;            // The mean between the last two observations.
  std::uint64_t steady_ = 0;  // Such means in a row that equalled the one before.
  double seconds_ = 0;
  double span_ = 0;
};

}  // namespace tauline
