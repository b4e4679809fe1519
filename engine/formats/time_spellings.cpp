#include "formats/time_spellings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include "tauline/error.hpp"
#include "util/text.hpp"

namespace tauline::formats {
namespace {

constexpr std::size_t kLongestTime = 96;

template <std::size_t kSize>
using Patterns = std::array<std::string_view, kSize>;

// A weekday may come first. Then come a date, a time of day and a zone.
constexpr Patterns<4> kYearFirstDates = {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%G-W%V-%u"};
constexpr Patterns<1> kCompactDates = {"%Y%m%d"};
constexpr Patterns<10> kNamedDates = {"%d/%b/%Y",  "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y",
                                      "%d %b, %Y", "%d-%b-%y", "%d/%b/%y", "%b %d",     "%d %b"};
constexpr Patterns<6> kTimesOfDay = {"%H:%M:%E*S", "%H:%M",    "%I:%M:%E*S %p",
                                     "%I:%M %p",   "%H%M%E*S", "%H%M"};
constexpr std::size_t kTimesWithColons = 4;

/// A date that starts with its day and month, in either order.
struct ShortDate {
  int first = 0;
  int second = 0;
  char separator = '/';
  std::size_t year_digits = 0;
};

std::optional<ShortDate> short_date(std::string_view cell) {
  ShortDate date;
  for (int* number : {&date.first, &date.second}) {
    const std::size_t digits = leading_digits(cell);
    if (digits == 0 || digits > 2 || digits == cell.size()) return std::nullopt;
    std::from_chars(cell.begin(), cell.end(), *number);
    date.separator = cell[digits];
    if (date.separator != '/' && date.separator != '-' && date.separator != '.')
      return std::nullopt;
    cell.remove_prefix(digits + 1);
  }
  date.year_digits = leading_digits(cell);
  return date.year_digits == 2 || date.year_digits == 4 ? std::optional(date) : std::nullopt;
}

/// Changes the text and the fields only if the pattern fits.
bool try_time(std::string_view pattern, std::string_view& text, TimeFields& fields) {
  std::string_view rest = text;
  TimeFields more = fields;
  if (!match_time(pattern, rest, more)) return false;
  text = rest;
  fields = more;
  return true;
}

/// What may follow a time of day: "Z", " +0100 CET", " CET 2024", "+01:00[Europe/Paris]".
bool match_ending(std::string_view text, TimeFields& fields) {
  if (!text.empty()) try_time(" %Z", text, fields);
  if (fields.offset && !text.empty()) {
    // After an offset, a name adds nothing.
    if ((text.starts_with('[') && text.ends_with(']')) ||
        (text.starts_with(" (") && text.ends_with(')')))
      return true;
    const std::optional<int> offset = fields.offset;
    if (try_time(" %Z", text, fields) && fields.offset != offset) return false;
  }
  if (!text.empty() && !fields.full_year()) try_time(" %Y", text, fields);
  return text.empty();
}

std::optional<TimeFields> match_from_date(std::string_view date, std::string_view text) {
  const bool compact = date == kCompactDates[0];
  TimeFields day;
  if (!match_time(date, text, day)) return std::nullopt;
  if (text.empty()) return day.full_year() ? std::optional(day) : std::nullopt;
  if (!std::string_view("Tt ,:_-").contains(text[0])) return std::nullopt;
  text = trimmed(text.substr(1));
  const bool colons = !compact || leading_digits(text) <= 2;
  // Four digits are hours and minutes, and six have seconds too.
  const auto times = colons ? std::span(kTimesOfDay).first(kTimesWithColons)
                            : std::span(kTimesOfDay).subspan(kTimesWithColons);
  if (!colons && leading_digits(text) != 4 && leading_digits(text) != 6) return std::nullopt;
  for (const std::string_view time : times) {
    std::string_view rest = text;
    TimeFields fields = day;
    if (!match_time(time, rest, fields) || !match_ending(rest, fields)) continue;
    if (!same_ignoring_case(fields.zone, "am") && !same_ignoring_case(fields.zone, "pm"))
      return fields;
  }
  return std::nullopt;
}

std::optional<TimeFields> match_short_date(std::string_view cell, const ShortDate& date,
                                           v1::Dialect::DateOrder order) {
  if (order == v1::Dialect::DATE_ORDER_UNSPECIFIED) order = date_order_shown_by(cell);
  if (order == v1::Dialect::DATE_ORDER_UNSPECIFIED && date.first != date.second) {
    throw InputError(fmt::format(
        "{} could have its day or its month first; give --date-order dmy or --date-order mdy",
        in_quotes(cell)));
  }
  const bool day_first = order == v1::Dialect::DAY_FIRST;
  return match_from_date(fmt::format("%{1}{0}%{2}{0}%{3}", date.separator, day_first ? 'd' : 'm',
                                     day_first ? 'm' : 'd', date.year_digits == 4 ? 'Y' : 'y'),
                         cell);
}

}  // namespace

std::optional<TimeFields> match_usual_time(std::string_view cell, v1::Dialect::DateOrder order) {
  if (cell.size() > kLongestTime) return std::nullopt;
  // nginx and Apache put their times in brackets.
  if (cell.starts_with('[') && cell.ends_with(']')) cell = cell.substr(1, cell.size() - 2);
  if (const std::optional<ShortDate> date = short_date(cell))
    return match_short_date(cell, *date, order);
  if (TimeFields unused; leading_digits(cell) == 0 && !try_time("%a, ", cell, unused))
    try_time("%a ", cell, unused);
  std::span<const std::string_view> dates = kNamedDates;
  if (leading_digits(cell) == 4) dates = kYearFirstDates;
  if (leading_digits(cell) == 8) dates = kCompactDates;
  for (const std::string_view date : dates) {
    if (const std::optional<TimeFields> fields = match_from_date(date, cell)) return fields;
  }
  return std::nullopt;
}

bool looks_like_date(std::string_view cell) {
  if (cell.size() < 6 || cell.size() > kLongestTime) return false;
  if (!is_digit(cell[0])) {
    TimeFields unused;
    const bool name_first = try_time("%b", cell, unused) || try_time("%a", cell, unused);
    return name_first ? cell.contains(' ') : cell.starts_with('[');
  }
  const std::optional<ShortDate> date = short_date(cell);
  return !date || date->separator != '.' || date->year_digits == 4 || cell.contains(':');
}

bool needs_date_order(std::string_view cell) { return short_date(cell).has_value(); }

v1::Dialect::DateOrder date_order_shown_by(std::string_view cell) {
  const std::optional<ShortDate> date = short_date(cell);
  if (!date) return v1::Dialect::DATE_ORDER_UNSPECIFIED;
  if (date->second > 12) return v1::Dialect::MONTH_FIRST;
  // Only those who put the day first write dates with points.
  if (date->first > 12 || date->separator == '.') return v1::Dialect::DAY_FIRST;
  return v1::Dialect::DATE_ORDER_UNSPECIFIED;
}

AroundSeconds cut_around_seconds(std::string_view cell) {
  // The seconds follow the last colon of hh:mm:ss; a zone's colon has a sign before its hours.
  std::size_t colon = cell.find(':');
  if (colon == std::string_view::npos) return {cell};
  if (cell.substr(colon).size() > 6 && cell[colon + 6] == ':') colon += 3;
  const std::size_t at = colon + 4;
  if (at > cell.size() || cell[at - 1] != ':' || leading_digits(cell.substr(at)) != 2 ||
      cell[at] > '5')
    return {cell};
  std::string_view after = cell.substr(at + 2);
  const std::int64_t billionths = take_billionths(after);
  const std::int64_t seconds = ((cell[at] - '0') * 10) + (cell[at + 1] - '0');
  return {cell.substr(0, at), (seconds * 1'000'000'000) + billionths, after};
}

}  // namespace tauline::formats
