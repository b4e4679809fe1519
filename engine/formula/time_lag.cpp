#include "formula/time_lag.hpp"

#include <algorithm>
#include <utility>

namespace tauline {

std::vector<TimeLag::Entry>::const_iterator TimeLag::first_after(std::int64_t time) const {
  if (entries_.empty() || entries_.back().time <= time) return entries_.end();
  return std::ranges::upper_bound(entries_, time, {}, &Entry::time);
}

double TimeLag::at(std::int64_t time) const {
  if (entries_.empty()) return 0;
  const auto after = first_after(time);
  return after == entries_.begin() ? after->value : std::prev(after)->value;
}

void TimeLag::add(std::int64_t time, double value, Duration lag) {
  // The earlier of two times in a row, so that one stray time drops nothing.
  const std::int64_t now = std::min(time, std::exchange(last_time_, time));
  const std::int64_t step = std::max<std::int64_t>(lag.count() / kSteps, 1);
  const auto after = first_after(time);
  if (after != entries_.begin() && std::prev(after)->time / step == time / step) return;
  entries_.insert(after, {time, value});

  // An eighth of the lag more is kept for late records, and old values go several at a time.
  const auto stale = first_after(now - lag.count() - (lag.count() / 8)) - entries_.cbegin() - 1;
  if (8 * stale > std::ssize(entries_)) entries_.erase(entries_.begin(), entries_.begin() + stale);
  if (std::ssize(entries_) > 3 * kSteps) entries_.pop_back();  // Times that run backwards.
}

}  // namespace tauline
