#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <expected>
#include <optional>
#include <string_view>

// Zones come from the system's tzdata. <chrono> may use a copy built into the compiler instead,
// which no system update renews.
namespace tauline::formats {

/// The zone of an IANA name such as "Europe/Paris".
[[nodiscard]] std::optional<absl::TimeZone> find_zone(std::string_view name);

/// Seconds east of UTC of an abbreviation such as "CET", or why that is not known. What `zone`
/// means by it around the time `seconds` comes first.
[[nodiscard]] std::expected<int, std::string_view> offset_of_abbreviation(
    std::string_view abbreviation, std::optional<absl::TimeZone> zone, std::int64_t seconds);

}  // namespace tauline::formats
