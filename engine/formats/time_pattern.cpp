#include "formats/time_pattern.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <span>
#include <stdexcept>
#include <string>

#include "util/text.hpp"

namespace tauline::formats {
namespace {

constexpr std::array<std::string_view, 12> kMonthNames = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdayNames = {
    "sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"};

/// Such as %-d, %E*S or %.3f.
struct Directive {
  std::string_view modifiers;
  char letter = 0;

  [[nodiscard]] bool has(char modifier) const { return modifiers.contains(modifier); }
};

/// The pattern starts after a percent sign.
Directive take_directive(std::string_view& pattern) {
  std::size_t size = 0;
  for (; size < pattern.size(); ++size) {
    const char c = pattern[size];
    if (c >= 'A' ? c != 'E' && c != 'O' && c != '_' && c != '^'
                 : !is_digit(c) && !std::string_view("-#*:.").contains(c))
      break;
  }
  const Directive directive{pattern.substr(0, size), size < pattern.size() ? pattern[size] : '\0'};
  pattern.remove_prefix(std::min(size + 1, pattern.size()));
  return directive;
}

/// Empty unless the directive is short for a pattern.
std::string_view expansion_of(const Directive& directive) {
  switch (directive.letter) {
    case 'c':
      return "%a %b %d %H:%M:%S %Y";
    case 'D':
    case 'x':
      return "%m/%d/%y";
    case 'F':
      return "%Y-%m-%d";
    case 'r':
      return "%I:%M:%S %p";
    case 'R':
      return "%H:%M";
    case 'T':
      return directive.has('E') ? "" : "%H:%M:%S";
    case 'X':
      return "%H:%M:%S";
    case 'n':
    case 't':
      return " ";
    default:
      return "";
  }
}

/// A directive that stands for a whole number. Others have no digits.
struct NumberRule {
  int TimeFields::* field = nullptr;
  std::size_t digits = 0;
  int least = 0;
  int most = 0;
};

constexpr auto kNumberRules = [] {
  std::array<NumberRule, 256> rules{};
  rules['Y'] = rules['G'] = {&TimeFields::year, 4, 1000, 9999};
  rules['y'] = rules['g'] = {&TimeFields::year_of_century, 2, 0, 99};
  rules['C'] = {&TimeFields::century, 2, 0, 99};
  rules['m'] = {&TimeFields::month, 2, 1, 12};
  rules['d'] = rules['e'] = {&TimeFields::day, 2, 1, 31};
  rules['j'] = {&TimeFields::day_of_year, 3, 1, 366};
  rules['V'] = {&TimeFields::week, 2, 1, 53};
  rules['U'] = rules['W'] = {&TimeFields::week, 2, 0, 53};
  rules['u'] = {&TimeFields::weekday, 1, 1, 7};
  rules['w'] = {&TimeFields::weekday, 1, 0, 6};
  rules['H'] = rules['k'] = {&TimeFields::hour, 2, 0, 23};
  rules['I'] = rules['l'] = {&TimeFields::hour, 2, 1, 12};
  rules['M'] = {&TimeFields::minute, 2, 0, 59};
  rules['S'] = {&TimeFields::second, 2, 0, 60};
  return rules;
}();

const NumberRule& rule_of(char letter) { return kNumberRules[static_cast<unsigned char>(letter)]; }

bool is_letter(char c) { return absl::ascii_isalpha(static_cast<unsigned char>(c)); }

bool skip_word(std::string_view& text, std::string_view word) {
  if (!same_ignoring_case(text.substr(0, word.size()), word)) return false;
  text.remove_prefix(word.size());
  return true;
}

void skip_spaces(std::string_view& text) {
  // Newer locales put a narrow no-break space before AM and PM.
  constexpr std::string_view kNarrowSpace = "\u202f";
  while (text.starts_with(' ') || text.starts_with('\t') || text.starts_with(kNarrowSpace))
    text.remove_prefix(text.starts_with(kNarrowSpace) ? kNarrowSpace.size() : 1);
}

/// Of at most `digits` digits; negative if there are none.
int take_whole(std::string_view& text, std::size_t digits) {
  int number = 0;
  std::size_t size = 0;
  for (; size < std::min(digits, text.size()) && is_digit(text[size]); ++size)
    number = (number * 10) + (text[size] - '0');
  text.remove_prefix(size);
  return size == 0 ? -1 : number;
}

std::int64_t take_fraction_digits(std::string_view& text) {
  const std::size_t digits = leading_digits(text);
  std::int64_t billionths = 0;
  for (std::size_t i = 0; i < 9; ++i)
    billionths = (billionths * 10) + (i < digits ? text[i] - '0' : 0);
  text.remove_prefix(digits);
  return billionths;
}

/// The place of the name, whole or cut to three letters, that starts the text; else negative.
int take_name(std::string_view& text, std::span<const std::string_view> names) {
  for (std::size_t i = 0; i < names.size() && !text.empty(); ++i) {
    if ((text[0] | 0x20) == names[i][0] &&
        (skip_word(text, names[i]) || skip_word(text, names[i].substr(0, 3))))
      return static_cast<int>(i);
  }
  return -1;
}

/// An offset, Z, a name, or UTC or GMT with an offset.
bool take_zone(std::string_view& text, TimeFields& fields) {
  auto size = static_cast<std::size_t>(std::ranges::find_if_not(text, is_letter) - text.begin());
  if (size > 0 && text.substr(size).starts_with('/'))
    size = std::min(text.find_first_of(" ])", size), text.size());
  const std::string_view name = text.substr(0, size);
  text.remove_prefix(size);
  if (!name.empty()) fields.zone = name;
  if (!name.empty() && name != "UTC" && name != "GMT") return true;
  const std::optional<int> offset = take_offset(text);
  if (offset) fields.offset = offset;
  return offset || !name.empty();
}

bool match_number(const Directive& directive, std::string_view& text, TimeFields& fields) {
  const NumberRule& rule = rule_of(directive.letter);
  if (text.starts_with(' ') &&
      (std::string_view("ekl").contains(directive.letter) || directive.has('_')))
    skip_spaces(text);
  const int number = fields.*rule.field = take_whole(text, rule.digits);
  if (directive.letter == 'U') fields.week_rule = TimeFields::WeekRule::kFromSunday;
  if (directive.letter == 'W') fields.week_rule = TimeFields::WeekRule::kFromMonday;
  if (directive.letter == 'I' || directive.letter == 'l') fields.twelve_hours = true;
  if (directive.letter == 'S' && (directive.has('E') || directive.has('O')))
    fields.billionths = take_billionths(text);
  return number >= rule.least && number <= rule.most;
}

bool match_directive(const Directive& directive, std::string_view& text, TimeFields& fields) {
  if (rule_of(directive.letter).digits > 0) return match_number(directive, text, fields);
  const std::size_t before = text.size();
  switch (directive.letter) {
    case 'a':
    case 'A':
      fields.weekday = take_name(text, kWeekdayNames);
      break;
    case 'b':
    case 'B':
    case 'h':
      fields.month = take_name(text, kMonthNames) + 1;
      break;
    case 'p':
    case 'P':
      fields.afternoon = skip_word(text, "pm");
      return *fields.afternoon || skip_word(text, "am");
    case 'f':
    case 'L':
    case 'N':
      fields.billionths = directive.has('.') ? take_billionths(text) : take_fraction_digits(text);
      return directive.has('.') || directive.has('E') || text.size() < before;
    case 's': {
      const auto [end, error] =
          std::from_chars(text.begin(), text.end(), fields.epoch_seconds.emplace());
      text = {end, text.end()};
      return error == std::errc();
    }
    case 'z':
    case 'Z':
      return take_zone(text, fields);
    case '%':
      return skip_word(text, "%");
    default:
      if (directive.letter == 'T' && directive.has('E')) return skip_word(text, "T");
      return !expansion_of(directive).empty() && match_time(expansion_of(directive), text, fields);
  }
  return text.size() < before;
}

/// The letters of a pattern's directives. Throws std::invalid_argument for one that is not known.
std::string directive_letters(std::string_view pattern) {
  std::string letters;
  while (pattern.contains('%')) {
    pattern.remove_prefix(pattern.find('%'));
    const std::string_view start = pattern;
    pattern.remove_prefix(1);
    const Directive directive = take_directive(pattern);
    const std::string_view expansion = expansion_of(directive);
    if (expansion.empty() && rule_of(directive.letter).digits == 0 &&
        !std::string_view("aAbBhpPfLNszZT%").contains(directive.letter)) {
      throw std::invalid_argument(
          fmt::format("{} is not a directive that can be read",
                      in_quotes(start.substr(0, start.size() - pattern.size()))));
    }
    letters += expansion.empty() ? std::string(1, directive.letter) : directive_letters(expansion);
  }
  return letters;
}

/// The first day of week 1.
std::chrono::sys_days first_week(std::chrono::year year, TimeFields::WeekRule rule) {
  using std::chrono::January;
  using std::chrono::sys_days;
  if (rule == TimeFields::WeekRule::kFromSunday) return year / January / std::chrono::Sunday[1];
  if (rule == TimeFields::WeekRule::kFromMonday) return year / January / std::chrono::Monday[1];
  return sys_days(year / January / std::chrono::Thursday[1]) - std::chrono::days(3);
}

}  // namespace

std::optional<int> TimeFields::full_year() const {
  if (year >= 0) return year;
  if (year_of_century < 0) return std::nullopt;
  if (century >= 0) return (century * 100) + year_of_century;
  return year_of_century + (year_of_century < 69 ? 2000 : 1900);
}

std::optional<std::int64_t> TimeFields::days_in(int given_year) const {
  using std::chrono::days;
  using std::chrono::sys_days;
  const std::chrono::year in(given_year);
  const std::chrono::year_month_day named = in / std::max(month, 1) / std::max(day, 1);
  if (!named.ok()) return std::nullopt;
  sys_days date = named;
  if (week >= 0 && (day < 0 || week_rule == WeekRule::kIso)) {
    const sys_days first = first_week(in, week_rule);
    const int into_week = (weekday + (week_rule == WeekRule::kFromSunday ? 0 : 6)) % 7;
    date = first + days((7 * (week - 1)) + (weekday < 0 ? 0 : into_week));
    if (date >= first_week(in + std::chrono::years(1), week_rule)) return std::nullopt;
  } else if (day_of_year > 0 && day < 0) {
    if (day_of_year == 366 && !in.is_leap()) return std::nullopt;
    date = sys_days(in / 1 / 1) + days(day_of_year - 1);
  }
  return date.time_since_epoch().count();
}

int TimeFields::second_of_day() const {
  int hours = std::max(hour, 0);
  if (hours <= 12 && (twelve_hours || afternoon))
    hours = (hours % 12) + (afternoon.value_or(false) ? 12 : 0);
  return (hours * 3600) + (minute * 60) + second;
}

void check_time_pattern(std::string_view pattern) {
  const std::string letters = directive_letters(pattern);
  const auto has = [&letters](std::string_view any) {
    return letters.find_first_of(any) != std::string::npos;
  };
  const auto require = [](bool holds, const char* message) {
    if (!holds) throw std::invalid_argument(message);
  };
  require(has("V") == has("Gg") && !(has("V") && has("Yy")),
          "the ISO week %V and its year %G or %g go only with each other");
  require(!has("V") || !has("de") || has("aAuw"), "the ISO week %V takes a weekday, not %d");
  require(!has("UW") || has("Yy"), "the weeks %U and %W need the year %Y or %y");
  require(!has("C") || has("Yyg"), "the century %C needs the year %y");
  require(!has("Il") || has("pP"), "the 12-hour clock %I needs %p; %H is the 24-hour clock");
  require(!has("pP") || has("HIkl"), "%p needs the hour %I");
  require(!has("aAuw") || has("dejsUVW"), "a weekday needs a date or a week");
  require(!has("de") || has("mbBhV"), "the day %d needs the month %m or %b; %M is the minute");
}

bool match_time(std::string_view pattern, std::string_view& text, TimeFields& fields) {
  while (!pattern.empty()) {
    const char c = pattern.front();
    pattern.remove_prefix(1);
    if (c == '%') {
      if (!match_directive(take_directive(pattern), text, fields)) return false;
    } else if (c == ' ' || c == '\t') {
      skip_spaces(text);
    } else if (text.starts_with(c)) {
      text.remove_prefix(1);
    } else {
      return false;
    }
  }
  return true;
}

std::size_t digits_written_by(std::string_view pattern) {
  std::size_t digits = 0;
  while (pattern.starts_with('%')) {
    pattern.remove_prefix(1);
    const NumberRule& rule = rule_of(take_directive(pattern).letter);
    if (rule.digits == 0) return 0;
    digits += rule.digits;
  }
  return pattern.empty() ? digits : 0;
}

std::size_t leading_digits(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::find_if_not(text, is_digit) - text.begin());
}

std::int64_t take_billionths(std::string_view& text) {
  if (!text.starts_with('.') && !text.starts_with(',')) return 0;
  text.remove_prefix(1);
  return take_fraction_digits(text);
}

std::optional<int> take_offset(std::string_view& text) {
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  std::string_view rest = text.substr(1);
  const int hours = take_whole(rest, leading_digits(rest) == 3 ? 1 : 2);
  if (hours < 0 || hours > 23) return std::nullopt;
  int seconds = hours * 3600;
  for (const int unit : {60, 1}) {
    const std::size_t colon = rest.starts_with(':') ? 1 : 0;
    if (leading_digits(rest.substr(colon)) < 2 || rest[colon] > '5') break;
    rest.remove_prefix(colon);
    seconds += unit * take_whole(rest, 2);
  }
  const bool west = text.starts_with('-');
  text = rest;
  return west ? -seconds : seconds;
}

}  // namespace tauline::formats
