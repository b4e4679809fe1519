#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "tauline/v1/ingest.pb.h"

namespace tauline::formats {

/// Reads times as nanoseconds since 1970. A time without a zone is in UTC. Each call returns
/// Batch::kNoTime for what is no time, and throws InputError for one that can be read two ways.
class TimeReader {
 public:
  explicit TimeReader(const v1::Dialect& dialect);

  [[nodiscard]] std::int64_t read(std::string_view cell);
  /// Throws InputError if a file's first time could as well be a spreadsheet's count of days.
  void check_first(std::string_view cell) const;
  /// Seconds, milliseconds, microseconds or nanoseconds, told apart by size.
  [[nodiscard]] std::int64_t from_epoch(std::int64_t whole, std::int64_t billionths = 0) const;
  [[nodiscard]] std::int64_t from_epoch(double value) const;

 private:
  std::int64_t read_date(std::string_view cell);
  std::int64_t read_spelled(const std::string& cell);

  std::string pattern_;    // The user's, if any.
  std::int64_t unit_ = 0;  // The user's, in nanoseconds, if any.
  v1::Dialect::DateOrder order_;
  std::string last_pattern_;
  // Records come in time order, so most share all but their seconds with the one before.
  std::string last_minute_;
  std::string last_zone_;
  std::int64_t last_minute_time_ = 0;
};

/// The order that this cell proves, if it is a date such as 13/01/2024.
[[nodiscard]] v1::Dialect::DateOrder date_order_shown_by(std::string_view cell);
/// Whether the cell starts like 01/02/2024.
[[nodiscard]] bool needs_date_order(std::string_view cell);

}  // namespace tauline::formats
