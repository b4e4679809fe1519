#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "formula/plan.hpp"

namespace tauline {

/// How much longer than the model's lateness one key keeps its windows open, so that they get the
/// records that really come late. Everything is counted in steps; `due` is the last step that the
/// model's lateness alone would close.
class Allowance {
 public:
  static constexpr auto kMostSteps = static_cast<std::int64_t>(kMaxStepsInWindow);

  /// Steps that stay open after they are due.
  [[nodiscard]] std::int64_t delay() const { return delay_; }
  /// Steps that are kept after they are due, so that a record later than all before still counts.
  [[nodiscard]] std::int64_t kept(const Plan& plan) const {
    return plan.model.adaptive_lateness
               ? std::clamp(2 * delay_, std::min(steps_in(kKeptTime, plan), kKeptSteps), kMostSteps)
               : 0;
  }

  /// Notes a record for a step that is due. One stray time can only double the delay.
  void observe(const Plan& plan, std::int64_t step, std::int64_t due) {
    const std::int64_t needed = due - step + 1;
    if (2 * needed >= delay_) needed_at_ = due;
    delay_ = std::max(delay_, std::min(needed + ((needed + 3) / 4), kept(plan)));
  }

  /// Halves the delay once no record has needed half of it for a long time.
  void advance(const Plan& plan, std::int64_t due) {
    if (delay_ == 0 || due - needed_at_ < std::max(steps_in(kRemembered, plan), 10 * delay_))
      return;
    delay_ /= 2;
    needed_at_ = due;
  }

  void merge(const Allowance& other) {
    if (other.delay_ > delay_) *this = other;
  }

  void serialize(auto& archive) { archive(delay_, needed_at_); }

 private:
  // Longer than the timeouts of common proxies. Short steps are kept for less, to bound memory.
  static constexpr Duration kKeptTime = std::chrono::minutes(10);
  static constexpr std::int64_t kKeptSteps = 60;
  static constexpr Duration kRemembered = std::chrono::hours(1);

  static std::int64_t steps_in(Duration time, const Plan& plan) {
    return (time + plan.model.every - Duration(1)) / plan.model.every;
  }

  std::int64_t delay_ = 0;
  std::int64_t needed_at_ = 0;
};

}  // namespace tauline
