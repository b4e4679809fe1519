#include <fmt/format.h>
#include <simdjson.h>

#include "formats/batch_builder.hpp"
#include "formats/decode.hpp"
#include "formats/json_repair.hpp"
#include "formats/lines.hpp"
#include "formula/columns.hpp"
#include "tauline/error.hpp"
#include "util/text.hpp"

namespace tauline::formats {
namespace {

namespace dom = simdjson::dom;

void list_paths(dom::object object, const std::string& prefix, std::vector<std::string>& paths) {
  for (const auto [name, value] : object) {
    if (paths.size() > 100) return;
    if (value.is_object()) {
      list_paths(value.get_object().value_unsafe(), prefix + std::string(name) + ".", paths);
    } else {
      paths.push_back(prefix + std::string(name));
    }
  }
}

/// A name may hold dots itself, or be a path through nested objects.
std::optional<dom::element> find_path(dom::object object, std::string_view path, bool loosely) {
  for (const auto [name, value] : object) {
    if (loosely ? loosely_same(name, path) : name == path) return value;
    for (std::size_t dot = 0; value.is_object() && (dot = path.find('.', dot + 1)) != path.npos;) {
      const std::string_view head = path.substr(0, dot);
      if (loosely ? !loosely_same(name, head) : name != head) continue;
      if (auto found =
              find_path(value.get_object().value_unsafe(), path.substr(dot + 1), loosely)) {
        return found;
      }
    }
  }
  return std::nullopt;
}

class JsonDecoder {
 public:
  JsonDecoder(const v1::Text& text, std::span<const Input> inputs)
      : inputs_(inputs),
        text_(text.data()),
        line_(text.first_line()),
        builder_(inputs, text.dialect(), 0),
        found_(inputs.size()) {
    if (text.opens_file() && text.opens_json_file()) builder_.opens_json_file();
  }

  Batch run() try {
    for (std::string_view rest = text_; !rest.empty(); ++line_) {
      std::string_view line = take_line(rest);
      if (line.starts_with("\ufeff")) line.remove_prefix(3);
      // Frames from before arrays were taken apart have these around their objects.
      if (line.ends_with(',') || line.ends_with("}]")) line.remove_suffix(1);
      if (line.starts_with("[{")) line.remove_prefix(1);
      if (!line.empty() && line != "[" && line != "]") read_record(line, rest.size());
    }
    return builder_.finish();
  } catch (const InputError& error) {
    throw InputError(fmt::format("line {}: {}", line_, error.what()));
  }

 private:
  void read_record(std::string_view line, std::size_t bytes_after) {
    thread_local dom::parser parser;
    dom::object object;
    // The parser reads a little past the end, and copies the line if it may not.
    auto error = parser.parse(line.data(), line.size(), bytes_after < simdjson::SIMDJSON_PADDING)
                     .get(object);
    repaired_.reset();
    if (error != simdjson::SUCCESS && line.starts_with('{') && line.ends_with('}'))
      error = parser.parse(repaired_.emplace(line).text()).get(object);
    if (error != simdjson::SUCCESS) {
      return builder_.reject_row(
          line_, Reason::kMalformed,
          line.starts_with('{')
              ? fmt::format("not a JSON object: {}", simdjson::error_message(error))
              : fmt::format("{} is not a JSON object", in_quotes(line)));
    }
    builder_.make_room();
    match_in_order(object);
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      std::optional<dom::element>& value = found_[input];
      if (!value) value = find_path(object, inputs_[input].name, false);
      if (!value) value = find_path(object, inputs_[input].name, true);
      if (value) {
        store(input, *value);
        continue;
      }
      std::vector<std::string> paths;
      list_paths(object, "", paths);
      return builder_.reject_row(line_, Reason::kMissingValue,
                                 fmt::format("there is no field {}; the fields are {}",
                                             in_quotes(inputs_[input].name), list_columns(paths)));
    }
    builder_.end_row(line_);
  }

  /// Records mostly list their fields in one order, so each is tried where it last stood.
  void match_in_order(dom::object object) {
    std::ranges::fill(found_, std::nullopt);
    std::size_t place = 0;
    for (const auto [name, value] : object) {
      if (place == order_.size()) order_.emplace_back();
      auto& [last_name, input] = order_[place++];
      if (name != last_name || name.empty()) {
        last_name = name;
        input = static_cast<std::size_t>(std::ranges::find(inputs_, name, &Input::name) -
                                         inputs_.begin());
      }
      if (input < inputs_.size() && !found_[input]) found_[input] = value;
    }
  }

  void store(std::size_t input, dom::element value) {
    const std::size_t row = builder_.row();
    switch (value.type()) {
      case dom::element_type::DOUBLE:
        return builder_.set_number(input, row, value.get_double().value_unsafe());
      case dom::element_type::INT64:
        return builder_.set_integer(input, row, value.get_int64().value_unsafe());
      case dom::element_type::STRING: {
        const std::string_view text = value.get_string().value_unsafe();
        const auto original = repaired_ ? repaired_->original(text) : std::nullopt;
        // The parser's copy lasts only until the next line.
        return builder_.set_text(input, row,
                                 original ? *original : builder_.batch().keep(std::string(text)));
      }
      case dom::element_type::NULL_VALUE:
        return builder_.set_text(input, row, {});
      default:
        return builder_.set_text(input, row, builder_.batch().keep(simdjson::minify(value)));
    }
  }

  std::span<const Input> inputs_;
  std::string_view text_;
  std::uint64_t line_;
  BatchBuilder builder_;
  std::optional<RepairedJson> repaired_;                    // The current line, if it needed that.
  std::vector<std::optional<dom::element>> found_;          // By input.
  std::vector<std::pair<std::string, std::size_t>> order_;  // Field names, with their inputs.
};

}  // namespace

Batch decode_json_lines(const v1::Text& text, std::span<const Input> inputs) {
  return JsonDecoder(text, inputs).run();
}

}  // namespace tauline::formats
