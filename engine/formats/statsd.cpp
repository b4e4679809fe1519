// StatsD, with DogStatsD's extensions:
// metric:value[:value...]|type[|@rate][|#tag:value,...][|Tseconds]
#include "formats/decode.hpp"
#include "formats/named_values.hpp"

namespace tauline::formats {
namespace {

std::string_view take_until(std::string_view& rest, char end) {
  const std::string_view part = rest.substr(0, rest.find(end));
  rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  return part;
}

void read_line(std::string_view line, NamedValues& values, std::vector<double>& multiplicities) {
  if (line.starts_with("_e{") || line.starts_with("_sc|")) return;  // Events and service checks.
  std::string_view samples = take_until(line, '|');
  const std::string_view metric = take_until(samples, ':');
  const std::string_view type = take_until(line, '|');
  // Counters, gauges and sets are no samples of a distribution.
  if (!values.wants(metric) || type == "c" || type == "g" || type == "s") return;
  if (samples.empty() || (type != "ms" && type != "h" && type != "d")) {
    return values.reject("not METRIC:VALUE|TYPE with a type of ms, h or d");
  }
  values.set("metric", metric);
  double rate = 1;
  std::string_view tags;
  while (!line.empty()) {
    const std::string_view section = take_until(line, '|');
    if (section.starts_with('@'))
      rate = parse_number(section.substr(1), Decimal::kPoint).value_or(0);
    if (section.starts_with('#')) tags = section.substr(1);
    if (section.starts_with('T'))
      values.set("time", values.keep(std::string(section.substr(1)) + "000000000"));
  }
  if (!(rate > 0 && rate <= 1))
    return values.reject("the sample rate is not above 0 and at most 1");
  while (!tags.empty()) {
    std::string_view value = take_until(tags, ',');
    const std::string_view name = take_until(value, ':');
    if (name != "value") values.set(name, value.empty() ? "true" : value);
  }
  while (!samples.empty()) {
    values.set("value", take_until(samples, ':'));
    if (values.end_record()) multiplicities.push_back(1 / rate);
    values.unset_last();
  }
}

}  // namespace

Batch decode_statsd(const v1::Text& text, std::span<const Input> inputs) {
  NamedValues values(text, inputs);
  std::vector<double> multiplicities;
  Batch batch =
      values.read_lines([&](std::string_view line) { read_line(line, values, multiplicities); });
  batch.multiplicities = std::move(multiplicities);
  return batch;
}

}  // namespace tauline::formats
