#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

// strftime patterns, read backwards. strptime and Abseil accept directives that they then ignore.
namespace tauline::formats {

/// What a text says about a time. A number that it does not give is negative.
struct TimeFields {
  enum class WeekRule : std::uint8_t { kIso, kFromSunday, kFromMonday };

  int year = -1;
  int century = -1;
  int year_of_century = -1;
  int month = -1;
  int day = -1;
  int day_of_year = -1;
  int week = -1;
  WeekRule week_rule = WeekRule::kIso;
  int weekday = -1;  ///< Sunday is 0 or 7.
  int hour = -1;
  int minute = 0;
  int second = 0;
  std::int64_t billionths = 0;
  bool twelve_hours = false;
  std::optional<bool> afternoon;
  std::optional<std::int64_t> epoch_seconds;
  std::optional<int> offset;  ///< Seconds east of UTC.
  std::string_view zone;      ///< An abbreviation or an IANA name.

  [[nodiscard]] std::optional<int> full_year() const;
  /// Days since 1970, if there is such a date in that year.
  [[nodiscard]] std::optional<std::int64_t> days_in(int given_year) const;
  [[nodiscard]] int second_of_day() const;
};

/// Throws std::invalid_argument unless match_time() honours every directive of the pattern.
void check_time_pattern(std::string_view pattern);

/// Steps past the start of `text` that fits the pattern, and fills in what it says. After a failure
/// both are unspecified. A space fits any number of spaces.
[[nodiscard]] bool match_time(std::string_view pattern, std::string_view& text, TimeFields& fields);

/// How many digits a pattern such as %y%m%d writes; 0 if it writes anything else too.
[[nodiscard]] std::size_t digits_written_by(std::string_view pattern);

[[nodiscard]] std::size_t leading_digits(std::string_view text);
/// Reads a decimal mark and the digits after it, if they start the text, and steps over them.
std::int64_t take_billionths(std::string_view& text);
/// Reads +2, -0500 or +05:30 as seconds east of UTC, and steps over it.
[[nodiscard]] std::optional<int> take_offset(std::string_view& text);

}  // namespace tauline::formats
