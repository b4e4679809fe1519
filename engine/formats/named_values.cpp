#include "formats/named_values.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/field_index.hpp"
#include "formats/lines.hpp"
#include "formula/columns.hpp"
#include "util/text.hpp"

namespace tauline::formats {
namespace {

/// Neither format knows a decimal comma.
v1::Dialect with_decimal_point(v1::Dialect dialect) {
  dialect.set_decimal(".");
  if (dialect.time_format().empty()) dialect.set_time_format("ns");
  return dialect;
}

}  // namespace

NamedValues::NamedValues(const v1::Text& text, std::span<const Input> inputs)
    : text_(&text),
      inputs_(inputs),
      builder_(inputs, with_decimal_point(text.dialect()), 0),
      line_(text.first_line()) {}

Batch NamedValues::read_records(RecordLength length,
                                const std::function<void(std::string_view)>& read) {
  for (std::string_view rest = text_->data(); !rest.empty();) {
    const std::string_view whole = length != nullptr ? rest.substr(0, length(rest, true)) : "";
    rest.remove_prefix(whole.size());
    const std::string_view record = length != nullptr ? trimmed(whole) : take_line(rest);
    values_.clear();
    if (!record.empty()) read(record);
    line_ += length != nullptr ? count_line_breaks(whole) : 1;
  }
  return builder_.finish();
}

bool NamedValues::wants(std::string_view name) const {
  return text_->dialect().measurement().empty() || text_->dialect().measurement() == name;
}

const NamedValues::Value* NamedValues::find(const Input& input) const {
  const std::string_view wanted = input.name;
  Role preferred = input.kind == Input::Kind::kText ? Role::kTag : Role::kField;
  if (input.kind == Input::Kind::kTime && wanted == "time") preferred = Role::kTimestamp;
  const Value* found = nullptr;
  for (const Value& value : values_) {
    // Names differ in their last byte more often than not, and that is quick to compare.
    if (!value.name.ends_with(wanted.back()) || value.name != wanted) continue;
    if (value.role == preferred) return &value;
    if (found == nullptr) found = &value;
  }
  return found;
}

bool NamedValues::end_record() {
  builder_.make_room();
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    const auto& [name, kind] = inputs_[input];
    if (const Value* found = find(inputs_[input])) {
      builder_.set_text(input, builder_.row(), found->text);
    } else if (name == "time" && kind == Input::Kind::kTime && text_->has_default_time()) {
      builder_.batch().columns[input].times[builder_.row()] = text_->default_time();
    } else {
      std::vector<std::string> names;
      names.reserve(values_.size());
      for (const auto& value : values_) names.emplace_back(value.name);
      builder_.reject_row(
          line_, Reason::kMissingValue,
          fmt::format("there is no {}; the line has {}", in_quotes(name), list_columns(names)));
      return false;
    }
  }
  builder_.end_row(line_);
  return true;
}

void NamedValues::reject(std::string message) {
  builder_.reject_row(line_, Reason::kMalformed, std::move(message));
}

}  // namespace tauline::formats
