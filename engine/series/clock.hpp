#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace tauline {

/// How far a stream's time has got. It follows small advances at once, and a jump only when
/// several records in a row confirm it, so a stray timestamp does not move it.
class Clock {
 public:
  [[nodiscard]] bool started() const { return now_ != kNever; }
  [[nodiscard]] std::int64_t now() const { return now_; }

  void observe(std::int64_t time, std::int64_t small_advance, std::int64_t confirmations_needed) {
    if (started() && time - now_ <= small_advance) {
      now_ = std::max(now_, time);
      confirmations_ = 0;
      return;
    }
    earliest_ = confirmations_ == 0 ? time : std::min(earliest_, time);
    if (++confirmations_ < confirmations_needed) return;
    now_ = earliest_;
    confirmations_ = 0;
  }

  void advance_to(std::int64_t time) { now_ = std::max(now_, time); }
  void serialize(auto& archive) { archive(now_, earliest_, confirmations_); }

 private:
  static constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::min();

  std::int64_t now_ = kNever;
  std::int64_t earliest_ = 0;  // Of the records that confirm a jump.
  std::int64_t confirmations_ = 0;
};

}  // namespace tauline
