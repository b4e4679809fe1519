#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/time_pattern.hpp"
#include "tauline/v1/ingest.pb.h"

// The spellings of dates and times that need no --time-format.
namespace tauline::formats {

/// Throws InputError for a date such as 01/02/2024 if the order is not given.
[[nodiscard]] std::optional<TimeFields> match_usual_time(std::string_view cell,
                                                         v1::Dialect::DateOrder order);

/// A quick test that passes dates, and few words, names or version numbers.
[[nodiscard]] bool looks_like_date(std::string_view cell);

/// The order that this cell proves, if it is a date such as 13/01/2024.
[[nodiscard]] v1::Dialect::DateOrder date_order_shown_by(std::string_view cell);
/// Whether the cell starts like 01/02/2024.
[[nodiscard]] bool needs_date_order(std::string_view cell);

/// A time, cut around the seconds of its hh:mm:ss. Without those, all of it is `before`.
struct AroundSeconds {
  std::string_view before;
  std::optional<std::int64_t> nanoseconds;
  std::string_view after;
};
[[nodiscard]] AroundSeconds cut_around_seconds(std::string_view cell);

}  // namespace tauline::formats
