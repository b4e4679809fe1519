#include "cli/values.hpp"

#include <absl/strings/ascii.h>

#include <cmath>
#include <map>
#include <stdexcept>

#include "formats/numbers.hpp"
#include "formula/terms.hpp"
#include "storage/state_folder.hpp"
#include "util/durations.hpp"
#include "util/text.hpp"

namespace tauline::cli {
namespace {

[[noreturn]] void refuse(const std::string& text, const std::string& wanted) {
  throw std::invalid_argument(in_quotes(text) + " is not " + wanted);
}

double number_or_nan(const std::string& text) {
  return formats::parse_number(text, formats::Decimal::kPoint).value_or(std::nan(""));
}

}  // namespace

double number_of(const std::string& text) {
  const double value = number_or_nan(text);
  if (!std::isfinite(value)) refuse(text, "a finite number");
  return value;
}

std::uint64_t count_of(const std::string& text) {
  const double value = number_or_nan(text);
  if (!(value >= 1 && value <= 1e18) || value != std::floor(value)) {
    refuse(text, "a whole number from 1 up");
  }
  return static_cast<std::uint64_t>(value);
}

Duration duration_of(const std::string& text) {
  const std::optional<Duration> duration = parse_duration(text);
  if (!duration) refuse(text, "a duration such as 250ms, 60s, 1h30m or 7d, of at most ten years");
  return *duration;
}

Duration positive_duration_of(const std::string& text) {
  const Duration duration = duration_of(text);
  if (duration.count() == 0) refuse(text, "above zero");
  return duration;
}

std::uint64_t bytes_of(const std::string& text) {
  const std::map<std::string, double> units = {
      {"", 1},         {"kb", 1e3},     {"mb", 1e6},    {"gb", 1e9}, {"tb", 1e12},
      {"k", 1e3},      {"m", 1e6},      {"g", 1e9},     {"t", 1e12}, {"kib", 0x1p10},
      {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto unit = units.find(absl::AsciiStrToLower(text.substr(digits)));
  const double bytes =
      unit == units.end() ? 0 : number_or_nan(text.substr(0, digits)) * unit->second;
  if (!(bytes >= storage::kLeastRetention && bytes <= 1e18)) {
    refuse(text, "a size from 1MB up, such as 500MB or 20GB");
  }
  return static_cast<std::uint64_t>(bytes);
}

double speed_of(std::string text) {
  if (text.ends_with('x')) text.pop_back();
  const double speed = number_or_nan(text);
  if (!(speed > 0)) refuse(text, "a speed above zero, such as 60x");
  return speed;
}

std::string delimiter_of(const std::string& text) {
  if (text == "tab" || text == "\\t") return "\t";
  const bool usable = text.size() == 1 && text.find_first_of("\"\r\n.+-") == std::string::npos &&
                      text[0] > 0 && !absl::ascii_isalnum(static_cast<unsigned char>(text[0]));
  if (!usable) refuse(text, "a punctuation mark, a space or 'tab'");
  return text;
}

std::vector<std::string> list_of(const std::string& text) {
  return text.empty() ? std::vector<std::string>() : split_outside_brackets(text, ',');
}

void set_half_life(const std::string& text, Model& model) {
  const double records = number_or_nan(text);
  if (std::isnan(records)) {
    model.half_life = positive_duration_of(text);
  } else if (records >= 1) {
    model.half_life_records = records;
  } else {
    refuse(text, "a duration or a count of at least 1 record");
  }
}

}  // namespace tauline::cli
