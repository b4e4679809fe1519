// InfluxDB's line protocol: measurement[,tag=value...] field=value[,field=value...] [timestamp]
#include "formats/line_protocol.hpp"

#include <algorithm>
#include <expected>
#include <optional>

#include "formats/decode.hpp"
#include "formats/limits.hpp"
#include "formats/named_values.hpp"
#include "util/text.hpp"

namespace tauline::formats {
namespace {

/// Clients differ on a backslash in a name or tag. The specification and some clients double it;
/// Telegraf does not, and InfluxDB takes it as it is.
enum class Backslashes : std::uint8_t { kDoubled, kLiteral };

class PointReader {
 public:
  PointReader(std::string_view point, Backslashes backslashes, NamedValues& values)
      : rest_(point), backslashes_(backslashes), values_(&values) {}

  /// Makes a record, or passes over another measurement, or says what is malformed.
  std::expected<void, std::string> read() {
    using Role = NamedValues::Role;
    const std::string_view measurement = take_name<',', ' '>(", ");
    if (!values_->wants(measurement)) return {};
    while (skip(',')) {
      const std::string_view tag = take_name<',', '=', ' '>(",= ");
      if (!skip('=')) return std::unexpected("the tag " + in_quotes(tag) + " has no value");
      values_->set(tag, take_name<',', ' '>(",= "), Role::kTag);
    }
    if (measurement.empty() || !skip(' '))
      return std::unexpected("a measurement and fields are needed");
    rest_ = trimmed(rest_);
    for (bool more = true; more; more = skip(',')) {
      const std::string_view field = take_name<',', '=', ' '>(",= ");
      const std::optional<std::string_view> value = skip('=') ? take_value() : std::nullopt;
      if (!value) return std::unexpected("the field " + in_quotes(field) + " has no whole value");
      values_->set(field, *value, Role::kField);
    }
    values_->set("measurement", measurement, Role::kTag);
    if (!rest_.empty()) values_->set("time", rest_, Role::kTimestamp);
    values_->end_record();
    return {};
  }

 private:
  bool skip(char c) {
    const bool found = rest_.starts_with(c);
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  /// A backslash escapes the characters in `escapable`, and with `doubled` itself; before any other
  /// it is itself, and `lone` is set.
  template <char... kEnds>
  std::string_view take_until(std::string_view escapable, bool doubled, bool& lone) {
    const auto next_stop = [text = rest_](std::size_t at) {
      while (at < text.size() && text[at] != '\\' && ((text[at] != kEnds) && ...)) ++at;
      return at;
    };
    std::string unescaped;
    std::size_t copied = 0;
    std::size_t at = next_stop(0);
    for (; at < rest_.size() && rest_[at] == '\\'; at = next_stop(at + 1)) {
      if (at + 1 < rest_.size() &&
          (rest_[at + 1] == '\\' ? doubled : escapable.contains(rest_[at + 1]))) {
        unescaped += rest_.substr(copied, at - copied);
        copied = ++at;
      } else {
        lone = true;
      }
    }
    const std::string_view last = rest_.substr(copied, at - copied);
    rest_.remove_prefix(at);
    return copied == 0 ? last : values_->keep(unescaped.append(last));
  }

  /// A lone backslash, as in \\host\share, shows that the writer doubles none.
  template <char... kEnds>
  std::string_view take_name(std::string_view escapable) {
    const std::string_view start = rest_;
    bool lone = false;
    if (backslashes_ == Backslashes::kDoubled) {
      const std::string_view name = take_until<kEnds...>(escapable, true, lone);
      if (!lone) return name;
      rest_ = start;
    }
    return take_until<kEnds...>(escapable, false, lone);
  }

  std::optional<std::string_view> take_value() {
    bool lone = false;
    if (skip('"')) {
      const std::string_view text = take_until<'"'>("\"", true, lone);
      const bool closed = skip('"') && (rest_.empty() || rest_[0] == ',' || rest_[0] == ' ');
      return closed ? std::optional(text) : std::nullopt;
    }
    std::string_view value = take_until<',', ' '>("", false, lone);
    if (value == "t" || value == "T") return "true";
    if (value == "f" || value == "F") return "false";
    if (value.ends_with('i') || value.ends_with('u')) value.remove_suffix(1);
    return value.empty() ? std::nullopt : std::optional(value);
  }

  std::string_view rest_;
  Backslashes backslashes_;
  NamedValues* values_;
};

void read_point(std::string_view point, NamedValues& values) {
  if (point.starts_with('#')) return;
  const auto result = PointReader(point, Backslashes::kDoubled, values).read();
  if (result) return;
  values.unset_all();
  if (!point.contains(R"(\\)") || !PointReader(point, Backslashes::kLiteral, values).read())
    values.reject(result.error());
}

/// The place of the first of `stops` from `at` on that no backslash escapes, or the text's size. A
/// backslash does not escape a line break.
std::size_t find_unescaped(std::string_view text, std::size_t at, char stop, char other_stop) {
  for (; at < text.size() && text[at] != stop && text[at] != other_stop; ++at) {
    if (text[at] == '\\' && at + 1 < text.size() && text[at + 1] != '\n') ++at;
  }
  return at;
}

}  // namespace

std::size_t point_length(std::string_view text, bool complete) {
  const auto through_line_break = [&](std::size_t from) {
    const std::size_t at = text.find('\n', from);
    if (at != std::string_view::npos) return at + 1;
    return complete ? text.size() : 0;
  };
  const std::size_t line = through_line_break(0);
  const std::string_view first_line = text.substr(0, line);
  if (!first_line.contains('"') || trimmed(first_line).starts_with('#')) return line;

  const std::string_view allowed = text.substr(0, std::max(line, kMaxLineBytes));
  const bool saw_all = complete || allowed.size() < text.size();
  // Only a field's value can be a string; a quote in a name or tag is part of it.
  std::size_t at = find_unescaped(allowed, text.find_first_not_of(" \t"), ' ', '\n');
  while ((at = find_unescaped(allowed, at, '=', '\n')) < allowed.size() && text[at] == '=') {
    const std::size_t open = ++at;
    if (!allowed.substr(open).starts_with('"')) continue;
    at = find_unescaped(allowed, open + 1, '"', '"') + 1;
    if (at >= allowed.size() && !saw_all) return 0;
    if (at > allowed.size() || (at < text.size() && !std::string_view(", \r\n").contains(text[at])))
      return through_line_break(open);
  }
  return through_line_break(at);
}

Batch decode_line_protocol(const v1::Text& text, std::span<const Input> inputs) {
  NamedValues values(text, inputs);
  const bool has_strings = text.data().contains('"');
  return values.read_records(has_strings ? point_length : nullptr,
                             [&values](std::string_view point) { read_point(point, values); });
}

}  // namespace tauline::formats
