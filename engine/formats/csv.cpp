#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "formats/batch_builder.hpp"
#include "formats/columns.hpp"
#include "formats/csv_fields.hpp"
#include "formats/decode.hpp"
#include "model/text.hpp"
#include "tauline/error.hpp"

namespace tauline::formats {
namespace {

class CsvDecoder {
 public:
  CsvDecoder(const v1::Text& text, std::span<const Input> inputs)
      : header_(model::trimmed(text.header())),
        delimiter_(text.dialect().delimiter().empty() ? ',' : text.dialect().delimiter()[0]),
        options_(fast_float::chars_format::general, text.dialect().decimal() == "," ? ',' : '.'),
        rest_(text.data()),
        line_(text.first_line()),
        names_(split_record(text.header(), delimiter_)),
        uses_(named_fields(names_)),
        // Bounded by the bytes too, so that empty lines cannot ask for room in every column.
        builder_(inputs, text.dialect(),
                 std::min(count_line_breaks(rest_), rest_.size() / uses_.size()) + 2) {
    if (text.opens_file()) builder_.opens_file();
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      Use& use = uses_[require_column(std::span(names_).first(uses_.size()), inputs[input].name)];
      use.inputs.push_back(input);
      const bool plain = use.inputs.size() == 1 && inputs[input].kind == Input::Kind::kNumber &&
                         options_.decimal_point != delimiter_;
      use.numbers = plain ? builder_.batch().columns[input].numbers.data() : nullptr;
    }
  }

  Batch run() try {
    while (!rest_.empty()) read_record();
    return builder_.finish();
  } catch (const InputError& error) {
    throw InputError(fmt::format("line {}: {}", line_, error.what()));
  }

 private:
  /// What becomes of a field.
  struct Use {
    double* numbers = nullptr;  // Set if it is only ever a number.
    std::vector<std::size_t> inputs;
  };

  static std::size_t named_fields(const std::vector<std::string>& names) {
    std::size_t count = names.size();
    while (count > 1 && names[count - 1].empty()) --count;
    return count;
  }

  /// The usual field: a number, and then its delimiter or the end of the line.
  bool take_number(double& number, Field::End& end) {
    const char* const last = rest_.data() + rest_.size();
    if (rest_.size() < 2) return false;
    // Signs come at random, so a branch on one would often be mispredicted.
    const auto negative = static_cast<std::size_t>(rest_[0] == '-');
    if (rest_[negative] < '0' || rest_[negative] > '9') return false;
    auto [at, error] = fast_float::from_chars_advanced(&rest_[negative], last, number, options_);
    if (error != std::errc() || at == last) return false;
    number = std::bit_cast<double>(std::bit_cast<std::uint64_t>(number) | (negative << 63U));
    if (*at == delimiter_) {
      end = Field::End::kDelimiter;
    } else {
      if (*at == '\r' && at + 1 < last) ++at;
      if (*at != '\n') return false;
      end = Field::End::kLine;
    }
    rest_ = {at + 1, last};
    return true;
  }

  void read_record() {
    const std::string_view start = rest_;
    std::string_view after;  // What follows the record, once a quote has made that worth finding.
    bool bounded = false;
    const std::size_t row = builder_.row();
    Field::End end = Field::End::kDelimiter;
    std::size_t fields = 0;
    bool blank = true;
    bool surplus = false;
    bool any_number = false;
    for (; end == Field::End::kDelimiter; ++fields) {
      const Use* const use = fields < uses_.size() ? &uses_[fields] : nullptr;
      if (use != nullptr && use->numbers != nullptr && take_number(use->numbers[row], end)) {
        any_number = true;
        continue;
      }
      if (!bounded &&
          (rest_.starts_with('"') || rest_.starts_with(' ') || rest_.starts_with('\r'))) {
        after = start.substr(record_length(start, delimiter_, true));
        rest_.remove_suffix(after.size());
        bounded = true;
      }
      const Field field = take_field(rest_, delimiter_);
      end = field.end;
      const bool empty = model::trimmed(field.text).empty();
      blank = blank && empty;
      surplus = surplus || (fields >= names_.size() && !empty);
      if (use != nullptr) store(*use, field);
    }
    if (bounded) rest_ = after;
    const std::string_view record = start.substr(0, start.size() - rest_.size());

    if (end != Field::End::kLine) {
      builder_.reject_row(line_, Reason::kMalformed, "a quote is not closed before the delimiter");
    } else if (!any_number && (blank || repeats_header(record))) {
      builder_.discard_row();
    } else if (fields < uses_.size() || surplus) {
      builder_.reject_row(line_, Reason::kWrongFieldCount,
                          fmt::format("{} fields, but the header has {}", fields, uses_.size()));
    } else {
      builder_.end_row(line_);
    }
    line_ += bounded ? count_line_breaks(record) : 1;
  }

  void store(const Use& use, const Field& field) {
    for (const std::size_t input : use.inputs) {
      builder_.set_text(
          input, builder_.row(),
          field.doubled_quotes ? builder_.batch().keep(field.unescaped()) : field.text);
    }
  }

  /// As in files that were joined end to end.
  [[nodiscard]] bool repeats_header(std::string_view record) const {
    if (record.starts_with("\ufeff")) record.remove_prefix(3);
    return model::trimmed(record) == header_;
  }

  std::string_view header_;
  char delimiter_;
  fast_float::parse_options options_;
  std::string_view rest_;
  std::uint64_t line_;
  std::vector<std::string> names_;
  std::vector<Use> uses_;  // By field, up to the last that has a name.
  BatchBuilder builder_;
};

}  // namespace

Batch decode_csv(const v1::Text& text, std::span<const Input> inputs) {
  return CsvDecoder(text, inputs).run();
}

}  // namespace tauline::formats
