#include "util/durations.hpp"

#include <absl/time/time.h>

namespace tauline {

std::optional<Duration> parse_duration(std::string_view text) {
  std::string spelled(text);
  int hours = 1;
  if (text.ends_with('d') || text.ends_with('w')) {
    if (text.find_first_not_of("0123456789.") != text.size() - 1) return std::nullopt;
    hours = text.ends_with('d') ? 24 : 7 * 24;
    spelled.back() = 'h';
  }
  absl::Duration parsed;
  if (!absl::ParseDuration(spelled, &parsed)) return std::nullopt;
  const Duration duration = absl::ToChronoNanoseconds(parsed * hours);
  if (duration.count() < 0 || duration > kLongestDuration) return std::nullopt;
  return duration;
}

std::string format_duration(Duration duration) {
  return absl::FormatDuration(absl::FromChrono(duration));
}

std::string format_time(std::int64_t nanoseconds) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", absl::FromUnixNanos(nanoseconds),
                          absl::UTCTimeZone());
}

std::int64_t wall_time() {
  return Duration(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace tauline
