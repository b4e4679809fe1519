#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/times.hpp"
#include "tauline/batch.hpp"
#include "tauline/v1/ingest.pb.h"

namespace tauline::formats {

/// Settles what only the order of records can tell: the year of times that have none, and which of
/// the two a time in a zone's repeated hour is. It writes the answer into each text's dialect, and
/// cuts a text where the answer changes, so that any part of a text can be decoded on its own.
class TimeTracker {
 public:
  /// It follows the first of the columns that holds such a time in the first few records.
  explicit TimeTracker(const std::vector<std::string>& columns);

  /// The first record was not written after this. Without it, that is the time of reading.
  void set_latest_time(std::int64_t time) { latest_ = time; }

  /// Takes the next CSV or JSON text of the stream, and appends it to `texts`, whole or in parts.
  void annotate(v1::Text text, std::deque<v1::Text>& texts);

 private:
  /// The fields of a Dialect.
  struct Reference {
    std::optional<std::int64_t> time;
    int added_days = 0;
    bool operator==(const Reference&) const = default;
  };
  /// A February 29 that was put into a year that has none.
  struct LeapDay {
    std::int64_t march;  // What the clock shows at the start of March 1.
    int added_before;
    int added_after;
  };

  void find_column(const v1::Text& text);
  void follow(std::string_view cell, TimeReader& reader);
  TimeReading choose_year(std::string_view cell, TimeReader& reader);
  void make_room_for_leap_day(const TimeReading& reading);
  [[nodiscard]] std::int64_t choose_occurrence(const TimeReading& reading) const;

  std::vector<Input> candidates_;
  std::optional<Input> column_;
  std::uint64_t first_line_ = 0;  // Of the record that showed the column, until it is passed.
  std::size_t rows_probed_ = 0;
  std::size_t lines_probed_ = 0;
  std::optional<std::int64_t> latest_;

  Reference reference_;
  std::optional<LeapDay> leap_day_;
  std::string last_before_;  // The last cell, around its seconds.
  std::string last_after_;
  TimeReading last_;
  std::int64_t step_ = 0;   // From the time before the last one.
  std::int64_t trend_ = 0;  // Steps forward less steps back.
  std::size_t run_ = 0;     // Records at the last time.
  std::size_t run_before_ = 0;
};

}  // namespace tauline::formats
