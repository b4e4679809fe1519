#pragma once

#include <chrono>
#include <deque>

#include "backend/driver.hpp"
#include "tauline/v1/dashboard.pb.h"
#include "util/durations.hpp"

namespace tauline::backend {

/// Counts the records of each of the last seconds, by the wall clock.
class IngestRate : public Sink {
 public:
  void take(const sources::Frames& frames) override {
    v1::IngestSecond& now = current_second();
    for (const auto& frame : frames) {
      const Outcome& outcome = frame->outcome;
      now.set_accepted(now.accepted() + static_cast<double>(outcome.accepted));
      now.set_rejected(now.rejected() + static_cast<double>(outcome.rejections.size()));
      if (outcome.accepted > 0) last_accepted_ = wall_time();
    }
  }

  /// Oldest first, and ending with the current one.
  [[nodiscard]] const std::deque<v1::IngestSecond>& seconds() {
    current_second();
    return seconds_;
  }
  /// Since the last accepted record.
  [[nodiscard]] Duration idle_for() const { return Duration(wall_time() - last_accepted_); }

 private:
  static constexpr std::size_t kSeconds = 300;

  v1::IngestSecond& current_second() {
    const auto second = static_cast<double>(
        std::chrono::floor<std::chrono::seconds>(Duration(wall_time())).count());
    if (seconds_.empty() || seconds_.back().time() < second)
      seconds_.emplace_back().set_time(second);
    if (seconds_.size() > kSeconds) seconds_.pop_front();
    return seconds_.back();
  }

  std::deque<v1::IngestSecond> seconds_;
  std::int64_t last_accepted_ = wall_time();
};

}  // namespace tauline::backend
