// StatsD, with the extensions of DogStatsD and Telegraf:
// metric[,tag=value...]:value[:value...]|type[|@rate][:value|type[|@rate]...][|#tag:value,...][|Tseconds]
#include <algorithm>

#include "formats/decode.hpp"
#include "formats/named_values.hpp"

namespace tauline::formats {
namespace {

std::string_view take_until(std::string_view& rest, char end) {
  const std::string_view part = rest.substr(0, rest.find(end));
  rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  return part;
}

/// Counters, gauges and sets are no samples of a distribution.
bool is_passed_over(std::string_view type) { return type == "c" || type == "g" || type == "s"; }
bool is_distribution(std::string_view type) { return type == "ms" || type == "h" || type == "d"; }

class StatsdReader {
 public:
  explicit StatsdReader(NamedValues& values) : values_(&values) {}

  void read(std::string_view line) {
    if (line.starts_with("_e{") || line.starts_with("_sc|")) return;  // Events and service checks.
    std::string_view numbers = take_until(line, '|');
    std::string_view tags = take_name(numbers);
    const std::string_view metric =
        tags.contains('=') ? take_until(tags, ',') : std::exchange(tags, {});
    if (!values_->wants(metric)) return;
    values_->set("metric", metric, Role::kTag);
    set_tags(tags, '=');
    groups_.assign(1, {numbers});
    while (!line.empty()) {
      const std::string_view section = take_until(line, '|');
      read_section(section, line);
    }
    for (const Group& group : groups_) add_records(group);
  }

 private:
  using Role = NamedValues::Role;

  /// Values that share a type and a rate.
  struct Group {
    std::string_view numbers;
    std::optional<std::string_view> type;
    double rate = 1;
  };

  /// Takes the metric and its tags. A colon that no number follows is part of a tag, as in a URL.
  static std::string_view take_name(std::string_view& section) {
    std::size_t end = section.find(':');
    if (section.substr(0, end).contains('=')) {
      const std::size_t last = section.find_last_not_of("0123456789.eE+-:");
      if (const std::size_t colon = section.find(':', last); colon != section.npos) end = colon;
    }
    const std::string_view name = section.substr(0, end);
    section.remove_prefix(std::min(name.size() + 1, section.size()));
    return name;
  }

  void set_tags(std::string_view tags, char separator) {
    while (!tags.empty()) {
      std::string_view value = take_until(tags, ',');
      const std::string_view name = take_until(value, separator);
      if (name != "value") values_->set(name, value.empty() ? "true" : value, Role::kTag);
    }
  }

  void read_section(std::string_view section, std::string_view after) {
    std::string_view next;  // The values of the next group.
    if (!groups_.back().type || section.starts_with('@')) {
      next = section;
      const std::string_view own = take_until(next, ':');
      if (groups_.back().type) {
        groups_.back().rate = parse_number(own.substr(1), Decimal::kPoint).value_or(0);
      } else {
        groups_.back().type = own;
      }
    } else if (section.starts_with('#')) {
      // Tags have colons of their own, so only a type after them shows that a value follows.
      const std::size_t colon = section.rfind(':');
      if (colon != section.npos && is_distribution(after.substr(0, after.find_first_of("|:")))) {
        next = section.substr(colon + 1);
        section = section.substr(0, colon);
      }
      set_tags(section.substr(1), ':');
    } else if (section.starts_with('T')) {
      values_->set("time", values_->keep(std::string(section.substr(1)) + "000000000"),
                   Role::kTimestamp);
    }
    if (!next.empty()) groups_.push_back({next});
  }

  void add_records(Group group) {
    const std::string_view type = group.type.value_or("");
    if (is_passed_over(type)) return;
    if (group.numbers.empty() || !is_distribution(type))
      return values_->reject("not METRIC:VALUE|TYPE with a type of ms, h or d");
    if (!(group.rate > 0 && group.rate <= 1))
      return values_->reject("the sample rate is not above 0 and at most 1");
    while (!group.numbers.empty()) {
      values_->set("value", take_until(group.numbers, ':'), Role::kField);
      if (values_->end_record()) values_->add_multiplicity(1 / group.rate);
      values_->unset_last();
    }
  }

  NamedValues* values_;
  std::vector<Group> groups_;
};

}  // namespace

Batch decode_statsd(const v1::Text& text, std::span<const Input> inputs) {
  NamedValues values(text, inputs);
  StatsdReader reader(values);
  return values.read_records(nullptr, [&reader](std::string_view line) { reader.read(line); });
}

}  // namespace tauline::formats
