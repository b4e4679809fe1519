#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tauline/duration.hpp"

namespace tauline {

/// Times and durations are bounded so that sums and differences of them cannot overflow.
inline constexpr std::int64_t kFarthestTime = 4'260'000'000'000'000'000;  // 1835 to 2104.
inline constexpr Duration kLongestDuration = std::chrono::days(3660);

/// Reads "250ms", "1h30m", "7d" or "2w". Empty unless it has a unit and is from 0 to ten years.
[[nodiscard]] std::optional<Duration> parse_duration(std::string_view text);
[[nodiscard]] std::string format_duration(Duration duration);
/// As RFC 3339, in UTC.
[[nodiscard]] std::string format_time(std::int64_t nanoseconds);

/// Nanoseconds since 1970.
[[nodiscard]] std::int64_t wall_time();

constexpr std::int64_t floor_divide(std::int64_t value, std::int64_t divisor) {
  return (value / divisor) - (value % divisor < 0 ? 1 : 0);
}

}  // namespace tauline
