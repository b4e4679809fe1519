#include "formats/times.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <stdexcept>

#include "formats/numbers.hpp"
#include "formats/time_spellings.hpp"
#include "tauline/error.hpp"
#include "util/durations.hpp"
#include "util/text.hpp"

namespace tauline::formats {
namespace {

constexpr std::int64_t kBillion = 1'000'000'000;
constexpr std::int64_t kDaySeconds = 86'400;
constexpr std::int64_t kDay = kDaySeconds * kBillion;
constexpr std::int64_t kExcelDaysBefore1970 = 25'569;
constexpr int kExcel1990 = 32'874;
constexpr int kExcel2050 = 54'789;
constexpr std::int64_t kNoTime = Batch::kNoTime;
constexpr std::array<std::string_view, 6> kTimeUnits = {"h", "m", "s", "ms", "us", "ns"};

std::int64_t time_of(std::int64_t seconds, std::int64_t billionths) {
  constexpr std::int64_t kFarthest = kFarthestTime / kBillion;
  return seconds > kFarthest || seconds < -kFarthest ? kNoTime : (seconds * kBillion) + billionths;
}

/// As a count since 1970 it would be past 2104.
bool is_compact_time(std::int64_t number) {
  return number > 19'000'000'000'000 && number < 30'000'000'000'000;
}

/// The shortest spelling keeps 0.1 from turning into 0.099999904.
std::string_view fixed_text(double value, std::array<char, 400>& room) {
  return {room.data(),
          std::to_chars(room.begin(), room.end(), value, std::chars_format::fixed).ptr};
}

/// Sets the time at which the zone's clocks showed `clock`.
void place_in_zone(absl::TimeZone zone, std::int64_t clock, std::int64_t billionths,
                   std::optional<std::int64_t> reference, TimeReading& reading) {
  const absl::TimeZone::TimeInfo info = zone.At(absl::CivilSecond(1970) + clock);
  reading.without_offset = true;
  reading.skipped = info.kind == absl::TimeZone::TimeInfo::SKIPPED;
  // The moment of the jump keeps records in their order.
  reading.time = reading.skipped ? time_of(absl::ToUnixSeconds(info.trans), 0)
                                 : time_of(absl::ToUnixSeconds(info.pre), billionths);
  if (info.kind != absl::TimeZone::TimeInfo::REPEATED) return;
  reading.other = time_of(absl::ToUnixSeconds(info.post), billionths);
  if (reference && *reference >= absl::ToUnixNanos(info.trans))
    std::swap(reading.time, reading.other);
}

}  // namespace

TimeReader::TimeReader(const v1::Dialect& dialect) : TimeReader(dialect, AnyPattern()) {
  check_time_pattern(pattern_);
}

TimeReader TimeReader::for_frame(const v1::Dialect& dialect) try {
  return {dialect, AnyPattern()};
} catch (const std::invalid_argument& error) {
  throw InputError(error.what());
}

TimeReader::TimeReader(const v1::Dialect& dialect, AnyPattern /*unchecked*/)
    : order_(dialect.date_order()) {
  if (dialect.has_reference_time()) set_reference(dialect.reference_time(), dialect.added_days());
  const std::string& format = dialect.time_format();
  if (format.contains('%')) {
    pattern_ = format;
  } else if (std::ranges::contains(kTimeUnits, format)) {
    unit_ = parse_duration("1" + format).value_or(Duration()).count();
  } else if (format == "excel") {
    unit_ = kDay;
  } else if (!format.empty()) {
    throw std::invalid_argument(fmt::format(
        "{} is not h, m, s, ms, us, ns, excel or a pattern such as %d.%m.%Y", in_quotes(format)));
  }

  const std::string_view name = dialect.time_zone();
  if (name.empty()) return;
  std::string_view rest = name;
  // A model names an offset as Abseil does: "Fixed/UTC+05:30:00".
  for (const std::string_view prefix : {"Fixed/UTC", "UTC", "GMT"}) {
    if (name.starts_with(prefix)) rest.remove_prefix(prefix.size());
  }
  offset_ = take_offset(rest).value_or(0);
  if (rest.empty()) return;
  zone_ = find_zone(name);
  if (zone_) return;
  const auto offset = offset_of_abbreviation(name, std::nullopt, 0);
  if (offset == 0) return;
  throw std::invalid_argument(fmt::format(
      "{} is not a time zone such as Europe/Paris or an offset such as +05:30", in_quotes(name)));
}

void TimeReader::set_reference(std::int64_t time, int added_days) {
  reference_ = std::clamp(time, -kFarthestTime, kFarthestTime);
  added_days_ = added_days;
  last_before_.clear();
}

TimeReading TimeReader::from_excel(std::int64_t days, std::int64_t billionths) const {
  if (days < 61 || days > kExcelDaysBefore1970 + (kFarthestTime / kDay)) return {};
  // A fraction of a day cannot spell most seconds exactly.
  const std::int64_t milliseconds = ((billionths * 86'400) + 500'000) / 1'000'000;
  const std::int64_t clock = ((days - kExcelDaysBefore1970) * kDaySeconds) + (milliseconds / 1000);
  const std::int64_t fraction = milliseconds % 1000 * 1'000'000;
  TimeReading reading{time_of(clock - offset_, fraction)};
  if (zone_) place_in_zone(*zone_, clock, fraction, reference_, reading);
  return reading;
}

std::int64_t TimeReader::from_epoch(std::int64_t whole, std::int64_t billionths) const {
  if (unit_ == kDay) return from_excel(whole, billionths).time;
  std::int64_t unit = unit_;
  if (unit == 0) {
    unit = kBillion;
    for (std::int64_t limit = 100 * kBillion; unit > 1 && (whole >= limit || whole <= -limit);) {
      unit /= 1000;
      if (unit > 1) limit *= 1000;
    }
  }
  if (whole > kFarthestTime / unit || whole < -kFarthestTime / unit) return kNoTime;
  return (whole * unit) +
         (unit > kBillion ? billionths * (unit / kBillion) : billionths * unit / kBillion);
}

std::int64_t TimeReader::from_epoch(double value) const {
  if (!(std::abs(value) < 9e18)) return kNoTime;
  std::array<char, 400> room{};
  std::string_view fraction = fixed_text(value, room);
  fraction.remove_prefix(std::min(fraction.find('.'), fraction.size()));
  return from_epoch(static_cast<std::int64_t>(value),
                    take_billionths(fraction) * (value < 0 ? -1 : 1));
}

void TimeReader::check_first(std::string_view cell) const {
  if (unit_ != 0 || !pattern_.empty() || leading_digits(cell) != 5) return;
  const double value = parse_number(cell, Decimal::kUnknown).value_or(0);
  if (value < kExcel1990 || value > kExcel2050) return;
  throw InputError(fmt::format(
      "{} could be seconds or a spreadsheet's date; give --time-format s or --time-format excel",
      in_quotes(cell)));
}

void TimeReader::check_not_a_date(std::int64_t number) const {
  if (number < 19'700'000 || number > 21'050'000 || unit_ != 0 || !pattern_.empty()) return;
  const std::string text = std::to_string(number);
  if (by_pattern("%Y%m%d", text).time == kNoTime) return;
  throw InputError(
      fmt::format("{} could be a date or seconds; give --time-format %Y%m%d or --time-format s",
                  in_quotes(text)));
}

std::int64_t TimeReader::read(std::string_view cell) {
  if (!pattern_.empty()) return by_pattern(pattern_, cell).time;
  std::int64_t whole = 0;
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), whole);
  std::string_view rest(end, cell.end());
  const std::int64_t billionths = take_billionths(rest);
  const bool number = error == std::errc() && rest.empty();
  if (unit_ == 0 && is_compact_time(whole))
    return by_pattern(number ? "%Y%m%d%H%M%E*S" : "%Y%m%d%H%M%E*S %Z", cell).time;
  if (!number) {
    const bool scientific = rest.starts_with('e') || rest.starts_with('E');
    if (!scientific) return unit_ == 0 ? read_usual(cell) : kNoTime;
    return from_epoch(parse_number(cell, Decimal::kPoint).value_or(std::nan("")));
  }
  if (cell.size() == 8) check_not_a_date(whole);
  return from_epoch(whole, cell.starts_with('-') ? -billionths : billionths);
}

std::int64_t TimeReader::read(std::int64_t number) {
  if (pattern_.empty())
    return unit_ == 0 && is_compact_time(number) ? read(std::to_string(number))
                                                 : from_epoch(number);
  // A number has lost the zero in front of 050320.
  const std::size_t digits = digits_written_by(pattern_);
  std::string text = std::to_string(number);
  if (text.size() + 1 == digits) text.insert(0, "0");
  const std::int64_t time = read(text);
  // One producer may send counts since 1970 while the pattern is for another's texts.
  return time == kNoTime && digits == 0 && number >= kBillion ? from_epoch(number) : time;
}

std::int64_t TimeReader::read(double number) {
  if (!(std::abs(number) < 9e18)) return kNoTime;
  const auto whole = static_cast<std::int64_t>(number);
  if (pattern_.empty() && !is_compact_time(whole)) return from_epoch(number);
  if (static_cast<double>(whole) == number) return read(whole);
  std::array<char, 400> room{};
  const std::int64_t time = read(fixed_text(number, room));
  return time == kNoTime && digits_written_by(pattern_) == 0 && whole >= kBillion
             ? from_epoch(number)
             : time;
}

std::int64_t TimeReader::read_date(std::string_view cell) {
  const std::int64_t time = pattern_.empty() ? kNoTime : by_pattern(pattern_, cell).time;
  return time == kNoTime && looks_like_date(cell) ? read_usual(cell) : time;
}

TimeReading TimeReader::examine(std::string_view cell) const {
  if (!pattern_.empty()) {
    const TimeReading reading = by_pattern(pattern_, cell);
    if (reading.time != kNoTime || !reading.problem.empty()) return reading;
  }
  if (unit_ == kDay && leading_digits(cell) == 5) {
    int days = 0;
    std::string_view fraction(std::from_chars(cell.begin(), cell.end(), days).ptr, cell.end());
    if (days >= kExcel1990 && days <= kExcel2050)
      return from_excel(days, take_billionths(fraction));
  }
  if (leading_digits(cell) == 14) return by_pattern("%Y%m%d%H%M%E*S", cell);
  return looks_like_date(cell) ? by_usual_spelling(cell) : TimeReading();
}

TimeReading TimeReader::by_pattern(std::string_view pattern, std::string_view cell) const {
  TimeFields fields;
  return match_time(pattern, cell, fields) && cell.empty() ? resolve(fields) : TimeReading();
}

TimeReading TimeReader::by_usual_spelling(std::string_view cell) const {
  const std::optional<TimeFields> fields = match_usual_time(cell, order_);
  if (!fields) return {};
  if (!fields->full_year() && !reference_)
    return {.without_year = true, .problem = "it has no year"};
  return resolve(*fields);
}

std::int64_t TimeReader::read_usual(std::string_view cell) {
  const auto [before, nanoseconds, after] = cut_around_seconds(cell);
  if (!nanoseconds) return by_usual_spelling(cell).time;
  if (before != last_before_ || after != last_after_) {
    last_minute_ = by_usual_spelling(fmt::format("{}00{}", before, after));
    last_before_ = before;
    last_after_ = after;
  }
  if (last_minute_.time == kNoTime || last_minute_.skipped) return last_minute_.time;
  return last_minute_.time + *nanoseconds;
}

std::optional<std::int64_t> TimeReader::nearest_day(const TimeFields& fields,
                                                    TimeReading& reading) const {
  const std::int64_t today = floor_divide(*reference_, kDay);
  const int this_year = static_cast<int>(
      std::chrono::year_month_day(std::chrono::sys_days(std::chrono::days(today))).year());
  std::optional<std::int64_t> nearest;
  for (const int year : {this_year, this_year - 1, this_year + 1}) {
    std::optional<std::int64_t> day = fields.days_in(year);
    const bool extra = !day && fields.month == 2 && fields.day == 29;
    if (extra) day = TimeFields{.month = 3}.days_in(year);
    if (!day || (nearest && std::abs(*day - today) >= std::abs(*nearest - today))) continue;
    nearest = day;
    reading.extra_leap_day = extra;
  }
  return nearest;
}

std::optional<absl::TimeZone> TimeReader::zone_named(std::string_view name) const {
  if (name != last_zone_name_) last_zone_ = find_zone(name);
  last_zone_name_ = name;
  return last_zone_;
}

TimeReading TimeReader::resolve(const TimeFields& fields) const {
  if (fields.epoch_seconds) {
    return {
        time_of(*fields.epoch_seconds, fields.billionths * (*fields.epoch_seconds < 0 ? -1 : 1))};
  }
  TimeReading reading;
  const std::optional<int> year = fields.full_year();
  reading.without_year = !year && (fields.month > 0 || fields.day_of_year > 0);
  const bool inferred = reading.without_year && reference_;
  const std::optional<std::int64_t> day =
      inferred ? nearest_day(fields, reading) : fields.days_in(year.value_or(1970));
  if (!day) return reading;
  reading.clock = (*day * kDaySeconds) + fields.second_of_day();
  const std::int64_t clock = reading.clock + (inferred ? added_days_ * kDaySeconds : 0);

  if (fields.offset || (fields.zone.empty() && !zone_)) {
    reading.time = time_of(clock - fields.offset.value_or(offset_), fields.billionths);
  } else if (const auto zone = fields.zone.contains('/') ? zone_named(fields.zone) : std::nullopt;
             zone || fields.zone.empty()) {
    place_in_zone(zone ? *zone : *zone_, clock, fields.billionths, reference_, reading);
  } else if (const auto offset = offset_of_abbreviation(fields.zone, zone_, clock)) {
    reading.time = time_of(clock - *offset, fields.billionths);
  } else {
    reading.problem = offset.error();
  }
  return reading;
}

}  // namespace tauline::formats
