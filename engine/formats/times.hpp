#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/time_pattern.hpp"
#include "formats/time_zones.hpp"
#include "tauline/batch.hpp"
#include "tauline/v1/ingest.pb.h"

namespace tauline::formats {

/// A time, and what its text left open.
struct TimeReading {
  std::int64_t time = Batch::kNoTime;
  /// In the hour that a zone repeats, the other time that the clock showed this.
  std::int64_t other = Batch::kNoTime;
  /// What the clock showed, as seconds since 1970, without the dialect's added days.
  std::int64_t clock = 0;
  bool without_year = false;
  bool without_offset = false;  ///< It was read by the rules of a zone.
  bool skipped = false;         ///< The zone's clocks jumped over it.
  bool extra_leap_day = false;  ///< February 29 of a year that has none; it is read as March 1.
  std::string_view problem;     ///< Why a well-formed text is no time.
};

/// Reads times as nanoseconds since 1970. A result depends only on the cell and the dialect. Each
/// call returns Batch::kNoTime for what is no time, and throws InputError for one that can be read
/// two ways.
class TimeReader {
 public:
  /// Throws std::invalid_argument for a time format or zone that cannot be honoured.
  explicit TimeReader(const v1::Dialect& dialect);

  /// The zone of times that name none.
  [[nodiscard]] absl::TimeZone zone() const { return zone_.value_or(absl::FixedTimeZone(offset_)); }
  /// For the dialect of a frame, which an earlier release may have stored: its pattern is taken as
  /// it is. Throws InputError for an unknown unit or zone.
  [[nodiscard]] static TimeReader for_frame(const v1::Dialect& dialect);

  [[nodiscard]] std::int64_t read(std::string_view cell);
  /// For a number that did not come as text.
  [[nodiscard]] std::int64_t read(std::int64_t number);
  [[nodiscard]] std::int64_t read(double number);
  /// Reads a date or a date and time, in the dialect's pattern or else in a usual spelling.
  [[nodiscard]] std::int64_t read_date(std::string_view cell);
  /// As read_date(), with the details.
  [[nodiscard]] TimeReading examine(std::string_view cell) const;

  /// Replaces the dialect's `reference_time` and `added_days`.
  void set_reference(std::int64_t time, int added_days);

  /// Throws InputError if a file's first time could as well be a spreadsheet's count of days.
  void check_first(std::string_view cell) const;
  /// Throws InputError for a number such as 20240102, unless the dialect says what it is.
  void check_not_a_date(std::int64_t number) const;

  /// In the dialect's unit, or else seconds, milliseconds, microseconds or nanoseconds by size.
  [[nodiscard]] std::int64_t from_epoch(std::int64_t whole, std::int64_t billionths = 0) const;
  [[nodiscard]] std::int64_t from_epoch(double value) const;

 private:
  struct AnyPattern {};
  TimeReader(const v1::Dialect& dialect, AnyPattern /*unchecked*/);

  [[nodiscard]] TimeReading from_excel(std::int64_t days, std::int64_t billionths) const;
  [[nodiscard]] TimeReading by_pattern(std::string_view pattern, std::string_view cell) const;
  [[nodiscard]] TimeReading by_usual_spelling(std::string_view cell) const;
  [[nodiscard]] std::int64_t read_usual(std::string_view cell);
  [[nodiscard]] TimeReading resolve(const TimeFields& fields) const;
  [[nodiscard]] std::optional<std::int64_t> nearest_day(const TimeFields& fields,
                                                        TimeReading& reading) const;
  [[nodiscard]] std::optional<absl::TimeZone> zone_named(std::string_view name) const;

  std::string pattern_;    // The user's, if any.
  std::int64_t unit_ = 0;  // The user's, in nanoseconds, if any.
  v1::Dialect::DateOrder order_;
  std::optional<absl::TimeZone> zone_;
  int offset_ = 0;  // Without a zone.
  std::optional<std::int64_t> reference_;
  int added_days_ = 0;

  // Records come in time order, so most share all but their seconds with the one before.
  std::string last_before_;
  std::string last_after_;
  TimeReading last_minute_;
  mutable std::string last_zone_name_;
  mutable std::optional<absl::TimeZone> last_zone_;
};

}  // namespace tauline::formats
