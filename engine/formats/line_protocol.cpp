// InfluxDB's line protocol: measurement[,tag=value...] field=value[,field=value...] [timestamp]
#include <algorithm>
#include <optional>

#include "formats/decode.hpp"
#include "formats/named_values.hpp"
#include "util/text.hpp"

namespace tauline::formats {
namespace {

class LineReader {
 public:
  LineReader(std::string_view line, NamedValues& values) : rest_(line), values_(&values) {}

  void read() {
    const std::string_view measurement = take_until<',', ' '>(", ");
    if (!values_->wants(measurement)) return;
    while (skip(',')) {
      const std::string_view tag = take_until<',', '=', ' '>(",= ");
      if (!skip('=')) return values_->reject("the tag " + in_quotes(tag) + " has no value");
      values_->set(tag, take_until<',', ' '>(",= "));
    }
    if (measurement.empty() || !skip(' '))
      return values_->reject("a measurement and fields are needed");
    rest_ = trimmed(rest_);
    for (bool more = true; more; more = skip(',')) {
      const std::string_view field = take_until<',', '=', ' '>(",= ");
      const std::optional<std::string_view> value = skip('=') ? take_value() : std::nullopt;
      if (!value) return values_->reject("the field " + in_quotes(field) + " has no whole value");
      values_->set(field, *value);
    }
    values_->set("measurement", measurement);
    if (!rest_.empty()) values_->set("time", rest_);
    values_->end_record();
  }

 private:
  bool skip(char c) {
    const bool found = rest_.starts_with(c);
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  /// A backslash escapes only the characters in `escapable`; before any other it is itself.
  template <char... kEnds>
  std::string_view take_until(std::string_view escapable) {
    const auto next_stop = [text = rest_](std::size_t at) {
      while (at < text.size() && text[at] != '\\' && ((text[at] != kEnds) && ...)) ++at;
      return at;
    };
    std::string unescaped;
    std::size_t copied = 0;
    std::size_t at = next_stop(0);
    for (; at < rest_.size() && rest_[at] == '\\'; at = next_stop(at + 1)) {
      if (at + 1 == rest_.size()) continue;
      if (rest_[at + 1] != '\\' && escapable.find(rest_[at + 1]) == escapable.npos) continue;
      unescaped += rest_.substr(copied, at - copied);
      copied = ++at;
    }
    const std::string_view last = rest_.substr(copied, at - copied);
    rest_.remove_prefix(at);
    return copied == 0 ? last : values_->keep(unescaped.append(last));
  }

  std::optional<std::string_view> take_value() {
    if (skip('"')) {
      const std::string_view text = take_until<'"'>("\"");
      return skip('"') ? std::optional(text) : std::nullopt;
    }
    std::string_view value = take_until<',', ' '>("");
    if (value == "t" || value == "T") return "true";
    if (value == "f" || value == "F") return "false";
    if (value.ends_with('i') || value.ends_with('u')) value.remove_suffix(1);
    return value.empty() ? std::nullopt : std::optional(value);
  }

  std::string_view rest_;
  NamedValues* values_;
};

}  // namespace

Batch decode_line_protocol(const v1::Text& text, std::span<const Input> inputs) {
  NamedValues values(text, inputs);
  return values.read_lines([&values](std::string_view line) {
    if (!line.starts_with('#')) LineReader(line, values).read();
  });
}

}  // namespace tauline::formats
