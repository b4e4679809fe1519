#include "formats/named_values.hpp"

#include <fmt/format.h>

#include <algorithm>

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

Batch NamedValues::read_lines(const std::function<void(std::string_view)>& read) {
  for (std::string_view rest = text_->data(); !rest.empty(); ++line_) {
    const std::string_view line = take_line(rest);
    values_.clear();
    if (!line.empty()) read(line);
  }
  return builder_.finish();
}

bool NamedValues::wants(std::string_view name) const {
  return text_->dialect().measurement().empty() || text_->dialect().measurement() == name;
}

bool NamedValues::end_record() {
  builder_.make_room();
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    const auto& [name, kind] = inputs_[input];
    // Names differ in their last byte more often than not, and that is quick to compare.
    const auto found =
        std::ranges::find_if(values_, [wanted = std::string_view(name)](const auto& value) {
          return value.first.ends_with(wanted.back()) && value.first == wanted;
        });
    if (found != values_.end()) {
      builder_.set_text(input, builder_.row(), found->second);
    } else if (name == "time" && kind == Input::Kind::kTime && text_->has_default_time()) {
      builder_.batch().columns[input].times[builder_.row()] = text_->default_time();
    } else {
      std::vector<std::string> names;
      names.reserve(values_.size());
      for (const auto& value : values_) names.emplace_back(value.first);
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
