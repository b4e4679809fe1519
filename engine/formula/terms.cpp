#include "formula/terms.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <cmath>
#include <optional>
#include <stdexcept>

#include "util/durations.hpp"
#include "util/text.hpp"

namespace tauline {
namespace {

constexpr std::size_t kDefaultHarmonics = 3;
constexpr std::size_t kMaxHarmonics = 24;
constexpr std::size_t kLongestTerm = 512;

[[noreturn]] void refuse(std::string_view text, std::string_view cause) {
  throw std::invalid_argument(fmt::format("--x: in {}, {}", in_quotes(text), cause));
}

std::optional<double> number_in(std::string_view text) {
  double value = 0;
  const auto [end, error] = fast_float::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::size_t count_in(std::string_view term, std::string_view text, std::size_t most) {
  const double value = number_in(text).value_or(0);
  if (value < 1 || value > static_cast<double>(most) || value != std::floor(value)) {
    refuse(term, fmt::format("{} is not a whole number from 1 to {}", in_quotes(text), most));
  }
  return static_cast<std::size_t>(value);
}

std::string column_in(std::string_view text) {
  if (text.size() > 2 && text.front() == '`' && text.back() == '`') {
    text = text.substr(1, text.size() - 2);
  }
  if (text.empty()) refuse(text, "a column name is missing");
  return std::string(text);
}

Factor parse_factor(std::string_view text);

Factor parse_number(std::string_view outer, std::string_view text) {
  Factor factor = parse_factor(text);
  if (factor.kind == Factor::Kind::kCategory || factor.kind == Factor::Kind::kCycle) {
    refuse(outer, in_quotes(text) + " is not a single number");
  }
  factor.kind = Factor::Kind::kNumber;
  factor.name = outer;
  return factor;
}

Factor parse_cycle(std::string_view text, const std::vector<std::string>& arguments) {
  if (arguments.size() != 2 && arguments.size() != 3) {
    refuse(text, "cycle takes a column, a period and optionally harmonics: cycle(time,24h)");
  }
  Factor factor;
  factor.kind = Factor::Kind::kCycle;
  factor.name = fmt::format("cycle({},{})", arguments[0], arguments[1]);
  factor.column = column_in(arguments[0]);
  factor.numeric_period = number_in(arguments[1]).value_or(0);
  factor.period = parse_duration(arguments[1]).value_or(Duration());
  if (factor.numeric_period <= 0 && factor.period.count() == 0) {
    refuse(text, in_quotes(arguments[1]) + " is not a period such as 24h, 7d or 12");
  }
  factor.harmonics =
      arguments.size() == 3 ? count_in(text, arguments[2], kMaxHarmonics) : kDefaultHarmonics;
  return factor;
}

Factor parse_lag(std::string_view text, const std::vector<std::string>& arguments) {
  if (arguments.size() != 2)
    refuse(text, "lag takes a column and a count or a duration: lag(a,1) or lag(a,1d)");
  Factor factor = parse_number(text, arguments[0]);
  const Duration duration = parse_duration(arguments[1]).value_or(Duration());
  if (duration.count() > 0) {
    factor.time_lag += duration;
  } else {
    factor.lag += count_in(text, arguments[1], kMaxLag - factor.lag);
  }
  if (factor.lag > 0 && factor.time_lag.count() > 0)
    refuse(text, "a lag is by records or by time, not both");
  if (factor.time_lag > kLongestDuration) refuse(text, "the lag is over ten years");
  return factor;
}

std::optional<Factor> parse_call(std::string_view text) {
  const std::size_t open = text.find('(');
  if (open == std::string_view::npos || !text.ends_with(')')) return std::nullopt;
  const std::string_view function = text.substr(0, open);
  const auto arguments = split_outside_brackets(text.substr(open + 1, text.size() - open - 2), ',');
  if (function == "cycle") return parse_cycle(text, arguments);
  if (function == "lag") return parse_lag(text, arguments);
  // Anything else is a column's own name, such as "size(kB)".
  if (function != "log" && function != "cat") return std::nullopt;
  if (arguments.size() != 1) refuse(text, fmt::format("{} takes one argument", function));
  Factor factor = parse_number(text, arguments[0]);
  if (function == "log") {
    factor.transforms.push_back({.log = true});
  } else {
    if (factor.lagged() || !factor.transforms.empty()) refuse(text, "cat takes a column's name");
    factor.kind = Factor::Kind::kCategory;
    factor.name = factor.column;
  }
  return factor;
}

Factor parse_factor(std::string_view text) {
  const std::vector<std::string> sides = split_outside_brackets(text, '^');
  if (sides.size() > 1) {
    const std::optional<double> power = number_in(sides.back());
    if (sides.size() > 2 || !power) refuse(text, "the power is not one number");
    Factor factor = parse_number(text, sides.front());
    factor.transforms.push_back({.power = *power});
    return factor;
  }
  if (std::optional<Factor> call = parse_call(text)) return *std::move(call);
  Factor factor;
  factor.name = factor.column = column_in(text);
  return factor;
}

}  // namespace

std::vector<std::string> split_outside_brackets(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  int depth = 0;
  bool ticked = false;
  for (const char c : text) {
    if (c == '`') ticked = !ticked;
    if (!ticked) depth += static_cast<int>(c == '(') - static_cast<int>(c == ')');
    if (c == separator && depth == 0 && !ticked) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  for (std::string& part : parts) part = std::string(trimmed(part));
  return parts;
}

std::vector<Factor> parse_term(std::string_view term) {
  if (term.size() > kLongestTerm) refuse(term, "the term is over 512 bytes long");
  // An unclosed bracket would swallow the separator.
  if (!split_outside_brackets(std::string(term) + ":", ':').back().empty()) {
    refuse(term, "a bracket or backtick is not closed");
  }
  std::vector<Factor> factors;
  for (const std::string& part : split_outside_brackets(term, ':')) {
    factors.push_back(parse_factor(part));
  }
  if (std::ranges::count(factors, Factor::Kind::kCycle, &Factor::kind) > 1) {
    refuse(term, "there is more than one cycle");
  }
  return factors;
}

}  // namespace tauline
