#include "formats/times.hpp"

#include <absl/time/time.h>
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "formats/numbers.hpp"
#include "tauline/batch.hpp"
#include "tauline/error.hpp"
#include "util/durations.hpp"
#include "util/text.hpp"

namespace tauline::formats {
namespace {

constexpr std::int64_t kBillion = 1'000'000'000;
constexpr std::int64_t kDay = 86'400 * kBillion;
constexpr std::int64_t kExcelDaysBefore1970 = 25'569;
constexpr std::int64_t kNoTime = Batch::kNoTime;

// Each date may be followed by each time of day, and that by each zone.
constexpr std::array kNamedDates = {"%d %b %Y",    "%d-%b-%Y",      "%d/%b/%Y",
                                    "%b %d, %Y",   "%b %d %Y",      "%a, %d %b %Y",
                                    "%a %b %d %Y", "%a, %b %d, %Y", "%d-%b-%y"};
constexpr std::array kTimesOfDay = {"%ET%H:%M:%E*S", " %H:%M:%E*S",     "",
                                    "%ET%H:%M",      " %H:%M",          " %I:%M:%E*S %p",
                                    " %I:%M %p",     ", %I:%M:%E*S %p", ", %H:%M:%E*S",
                                    ":%H:%M:%E*S"};
constexpr std::array kZones = {"", "%Ez", " %Ez", " UTC", " GMT"};
constexpr std::array kWholePatterns = {"%E4Y%m%d%ET%H%M%S", "%E4Y%m%d%ET%H%M%S%Ez",
                                       "%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S UTC %Y"};

std::size_t leading_digits(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::find_if_not(text, is_digit) - text.begin());
}

/// Reads the digits after a decimal mark, and steps over them.
std::int64_t take_billionths(std::string_view& text) {
  if (!text.starts_with('.') && !text.starts_with(',')) return 0;
  const std::size_t digits = leading_digits(text.substr(1));
  std::int64_t billionths = 0;
  for (std::size_t i = 1; i <= 9; ++i)
    billionths = (billionths * 10) + (i <= digits ? text[i] - '0' : 0);
  text.remove_prefix(1 + digits);
  return billionths;
}

std::int64_t parse(const std::string& pattern, const std::string& text) {
  absl::Time time;
  if (!absl::ParseTime(pattern, text, &time, nullptr)) return kNoTime;
  const std::int64_t nanoseconds = absl::ToUnixNanos(time);
  const bool in_range = nanoseconds >= -kFarthestTime && nanoseconds <= kFarthestTime;
  return in_range ? nanoseconds : kNoTime;
}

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

std::vector<std::string> date_patterns(std::string_view cell, v1::Dialect::DateOrder order) {
  if (leading_digits(cell) == 4) return {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"};
  const std::optional<ShortDate> date = short_date(cell);
  if (!date) return {kNamedDates.begin(), kNamedDates.end()};
  if (order == v1::Dialect::DATE_ORDER_UNSPECIFIED) order = date_order_shown_by(cell);
  if (order == v1::Dialect::DATE_ORDER_UNSPECIFIED && date->first != date->second) {
    throw InputError(fmt::format(
        "{} could have its day or its month first; give --date-order dmy or --date-order mdy",
        in_quotes(cell)));
  }
  const bool day_first = order == v1::Dialect::DAY_FIRST;
  return {fmt::format("%{1}{0}%{2}{0}%{3}", date->separator, day_first ? 'd' : 'm',
                      day_first ? 'm' : 'd', date->year_digits == 4 ? 'Y' : 'y')};
}

}  // namespace

bool needs_date_order(std::string_view cell) { return short_date(cell).has_value(); }

v1::Dialect::DateOrder date_order_shown_by(std::string_view cell) {
  const std::optional<ShortDate> date = short_date(cell);
  if (!date) return v1::Dialect::DATE_ORDER_UNSPECIFIED;
  if (date->second > 12) return v1::Dialect::MONTH_FIRST;
  // Only those who put the day first write dates with points.
  if (date->first > 12 || date->separator == '.') return v1::Dialect::DAY_FIRST;
  return v1::Dialect::DATE_ORDER_UNSPECIFIED;
}

TimeReader::TimeReader(const v1::Dialect& dialect) : order_(dialect.date_order()) {
  const std::string& format = dialect.time_format();
  if (format.find('%') != std::string::npos) {
    pattern_ = format;
  } else if (format == "s" || format == "ms" || format == "us" || format == "ns") {
    unit_ = parse_duration("1" + format).value_or(Duration()).count();
  } else if (format == "excel") {
    unit_ = kDay;
  } else if (!format.empty()) {
    throw InputError(
        fmt::format("--time-format: {} is not s, ms, us, ns, excel or a pattern such as %d.%m.%Y",
                    in_quotes(format)));
  }
}

std::int64_t TimeReader::from_epoch(std::int64_t whole, std::int64_t billionths) const {
  if (unit_ == kDay) {
    if (whole < 61 || whole > kExcelDaysBefore1970 + (kFarthestTime / kDay)) return kNoTime;
    // A fraction of a day cannot spell most seconds exactly.
    const std::int64_t milliseconds = ((billionths * 86'400) + 500'000) / 1'000'000;
    return ((whole - kExcelDaysBefore1970) * kDay) + (milliseconds * 1'000'000);
  }
  std::int64_t unit = unit_;
  if (unit == 0) {
    unit = kBillion;
    for (std::int64_t limit = 100 * kBillion; unit > 1 && (whole >= limit || whole <= -limit);) {
      unit /= 1000;
      if (unit > 1) limit *= 1000;
    }
  }
  if (whole > kFarthestTime / unit || whole < -kFarthestTime / unit) return kNoTime;
  return (whole * unit) + (billionths * unit / kBillion);
}

std::int64_t TimeReader::from_epoch(double value) const {
  if (!(std::abs(value) < 9e18)) return kNoTime;
  // The shortest spelling keeps 0.1 from turning into 0.099999904.
  std::array<char, 400> digits{};
  const char* const end =
      std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed).ptr;
  std::string_view fraction(std::find(digits.cbegin(), end, '.'), end);
  return from_epoch(static_cast<std::int64_t>(value),
                    take_billionths(fraction) * (value < 0 ? -1 : 1));
}

void TimeReader::check_first(std::string_view cell) const {
  constexpr double kExcel1990 = 32'874;
  constexpr double kExcel2050 = 54'789;
  if (unit_ != 0 || !pattern_.empty() || leading_digits(cell) != 5) return;
  const double value = parse_number(cell, Decimal::kUnknown).value_or(0);
  if (value < kExcel1990 || value > kExcel2050) return;
  throw InputError(fmt::format(
      "{} could be seconds or a spreadsheet's date; give --time-format s or --time-format excel",
      in_quotes(cell)));
}

std::int64_t TimeReader::read(std::string_view cell) {
  if (!pattern_.empty()) return parse(pattern_, std::string(cell));
  std::int64_t whole = 0;
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), whole);
  std::string_view rest(end, cell.end());
  const std::int64_t billionths = take_billionths(rest);
  if (error != std::errc() || !rest.empty()) {
    const bool scientific = rest.starts_with('e') || rest.starts_with('E');
    if (!scientific) return unit_ == 0 ? read_date(cell) : kNoTime;
    return from_epoch(parse_number(cell, Decimal::kPoint).value_or(std::nan("")));
  }
  if (unit_ == 0 && (cell.size() == 8 || cell.size() == 14) && (cell[0] == '1' || cell[0] == '2')) {
    const std::string date =
        fmt::format("{}-{}-{}", cell.substr(0, 4), cell.substr(4, 2), cell.substr(6, 2));
    if (cell.size() == 14 && whole > 19'000'000'000'000)
      return parse("%Y-%m-%d %H%M%S", date + " " + std::string(cell.substr(8)));
    if (cell.size() == 8 && whole > 19'700'000 && parse("%Y-%m-%d", date) != kNoTime) {
      throw InputError(fmt::format(
          "{} could be a date or seconds; give --time-format %E4Y%m%d or --time-format s",
          in_quotes(cell)));
    }
  }
  return from_epoch(whole, cell.starts_with('-') ? -billionths : billionths);
}

std::int64_t TimeReader::read_date(std::string_view cell) {
  // The seconds follow the last colon of hh:mm:ss; a zone's colon has a sign before its hours.
  std::size_t colon = cell.find(':');
  if (colon != std::string_view::npos && cell.substr(colon).size() > 6 && cell[colon + 6] == ':')
    colon += 3;
  const std::size_t seconds = colon + 4;
  if (colon == std::string_view::npos || seconds > cell.size() || cell[seconds - 1] != ':' ||
      leading_digits(cell.substr(seconds)) != 2 || cell[seconds] > '5') {
    return read_spelled(std::string(cell));
  }
  const std::string_view minute = cell.substr(0, seconds);
  std::string_view zone = cell.substr(seconds + 2);
  const std::int64_t billionths = take_billionths(zone);
  if (minute != last_minute_ || zone != last_zone_) {
    last_minute_time_ = read_spelled(fmt::format("{}00{}", minute, zone));
    last_minute_ = minute;
    last_zone_ = zone;
  }
  if (last_minute_time_ == kNoTime) return kNoTime;
  const int second = ((cell[seconds] - '0') * 10) + (cell[seconds + 1] - '0');
  return last_minute_time_ + (second * kBillion) + billionths;
}

std::int64_t TimeReader::read_spelled(const std::string& cell) {
  if (cell.size() > 64 || std::ranges::none_of(cell, is_digit)) return kNoTime;
  // A short date must be asked for its order every time.
  const bool settled = order_ != v1::Dialect::DATE_ORDER_UNSPECIFIED || !needs_date_order(cell);
  std::int64_t time = settled && !last_pattern_.empty() ? parse(last_pattern_, cell) : kNoTime;
  const auto fits = [&](std::string pattern) {
    time = parse(pattern, cell);
    if (time != kNoTime) last_pattern_ = std::move(pattern);
    return time != kNoTime;
  };
  if (time != kNoTime) return time;
  for (const std::string& date : date_patterns(cell, order_)) {
    for (const char* time_of_day : kTimesOfDay) {
      for (const char* zone : kZones) {
        if ((*time_of_day != 0 || *zone == 0) && fits(date + time_of_day + zone)) return time;
      }
    }
  }
  return std::ranges::any_of(kWholePatterns, fits) ? time : kNoTime;
}

}  // namespace tauline::formats
