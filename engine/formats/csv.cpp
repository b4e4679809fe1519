#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "estimators/numeric.hpp"
#include "formats/batch_builder.hpp"
#include "formats/csv_fields.hpp"
#include "formats/decode.hpp"
#include "formats/field_index.hpp"
#include "formats/read_number.hpp"
#include "formula/columns.hpp"
#include "tauline/error.hpp"
#include "util/text.hpp"

namespace tauline::formats {
namespace {

constexpr std::size_t kChunkBytes = 16U << 10U;  // With its index and numbers, it stays in cache.

/// The plain lines of a chunk: those whose every delimiter ends a field. Each thread keeps its
/// room.
struct Chunk {
  FieldIndex index;
  std::vector<std::uint32_t> lines;
  std::vector<std::uint32_t> firsts;  // Each one's first field.
  std::vector<std::uint32_t> misses;  // How many of its number columns hold something else.
  std::vector<double> numbers;        // Column after column.
  std::size_t stride = 0;
};

class CsvDecoder {
 public:
  CsvDecoder(const v1::Text& text, std::span<const Input> inputs)
      : header_(trimmed(text.header())),
        delimiter_(text.dialect().delimiter().empty() ? ',' : text.dialect().delimiter()[0]),
        mark_(text.dialect().decimal() == "," ? ',' : '.'),
        data_(text.data()),
        rest_(data_),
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
                         mark_ != delimiter_;
      use.numbers = plain ? builder_.batch().columns[input].numbers.data() : nullptr;
    }
    for (std::size_t field = 0; field < uses_.size(); ++field) {
      if (uses_[field].inputs.empty()) continue;
      (uses_[field].numbers != nullptr ? number_fields_ : other_fields_).push_back(field);
    }
  }

  Batch run() try {
    while (!rest_.empty()) {
      const std::size_t size = rest_.rfind('\n', kChunkBytes) + 1;
      const auto done = static_cast<std::size_t>(rest_.data() - data_.data());
      size == 0 || done < FieldIndex::kWindow ? read_record() : read_chunk(rest_.substr(0, size));
    }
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

  /// Of a plain line.
  static std::string_view unquoted(std::string_view field) {
    if (field.ends_with('\r')) field.remove_suffix(1);
    return field.size() > 1 && field.front() == '"' && field.back() == '"'
               ? field.substr(1, field.size() - 2)
               : field;
  }

  [[nodiscard]] bool is_plain(const FieldIndex& index, std::size_t line) const {
    const auto [first, quotes_before] = index.before(line);
    const auto [end, quotes_after] = index.before(line + 1);
    if (end - first < uses_.size() || end - first > names_.size()) return false;
    std::uint32_t quotes = quotes_after - quotes_before;
    for (std::size_t field = first; quotes > 0 && field < end; ++field) {
      if (unquoted(index.field(field)).data() != index.start(field)) quotes -= 2;
    }
    return quotes == 0;
  }

  void read_numbers(Chunk& chunk) const {
    chunk.stride = detail::padded(chunk.lines.size());
    chunk.numbers.resize(std::max(chunk.numbers.size(), number_fields_.size() * chunk.stride));
    chunk.misses.assign(chunk.lines.size(), 0);
    double* numbers = chunk.numbers.data();
    for (const std::size_t field : number_fields_) {
      const bool all_short =
          chunk.index.read_decimals(chunk.firsts, field, field + 1 == uses_.size(), mark_, numbers);
      for (std::size_t i = 0; !all_short && i < chunk.lines.size(); ++i) {
        if (!std::isnan(numbers[i])) continue;
        const std::string_view text = unquoted(chunk.index.field(chunk.firsts[i] + field));
        if (read_number(text, mark_, numbers[i]) == text.end()) continue;
        numbers[i] = std::nan("");
        ++chunk.misses[i];
      }
      numbers += chunk.stride;
    }
  }

  /// Takes plain lines that follow one another, each of which has some number.
  void take_plain(const Chunk& chunk, std::size_t first, std::size_t end) {
    for (std::size_t n = 0; n < number_fields_.size(); ++n) {
      std::copy_n(&chunk.numbers[(n * chunk.stride) + first], end - first,
                  uses_[number_fields_[n]].numbers + builder_.row());
    }
    for (std::size_t i = first; i < end; ++i) {
      const auto store_text = [&](std::size_t field) {
        store(uses_[field],
              {unquoted(chunk.index.field(chunk.firsts[i] + field)), Field::End::kLine});
      };
      for (const std::size_t field : other_fields_) store_text(field);
      for (std::size_t n = 0; chunk.misses[i] > 0 && n < number_fields_.size(); ++n) {
        if (std::isnan(chunk.numbers[(n * chunk.stride) + i])) store_text(number_fields_[n]);
      }
      builder_.end_row(line_++);
    }
    rest_ = {chunk.index.start(chunk.index.before(chunk.lines[end - 1] + 1).fields), data_.end()};
  }

  void read_chunk(std::string_view text) {
    thread_local Chunk room;
    Chunk& chunk = room;
    chunk.index.build(text, delimiter_);
    chunk.lines.clear();
    chunk.firsts.clear();
    for (std::uint32_t line = 0; line < chunk.index.lines(); ++line) {
      if (!is_plain(chunk.index, line)) continue;
      chunk.lines.push_back(line);
      chunk.firsts.push_back(chunk.index.before(line).fields);
    }
    read_numbers(chunk);
    // A line without a number may be blank, or the header again.
    const auto has_number = [&](std::size_t i) { return chunk.misses[i] < number_fields_.size(); };
    for (std::size_t first = 0, end = 0; first < chunk.lines.size(); first = end) {
      const char* const start = chunk.index.start(chunk.firsts[end++]);
      while (rest_.data() < start) read_record();
      if (rest_.data() > start || !has_number(first)) continue;
      while (end < chunk.lines.size() && chunk.lines[end] == chunk.lines[end - 1] + 1 &&
             has_number(end))
        ++end;
      take_plain(chunk, first, end);
    }
    while (rest_.data() < text.end()) read_record();
  }

  /// A number, and then its delimiter or the end of the line.
  bool take_number(double& number, Field::End& end) {
    const char* at = read_number(rest_, mark_, number);
    if (at == nullptr || at == rest_.end()) return false;
    if (*at == delimiter_) {
      end = Field::End::kDelimiter;
    } else {
      if (*at == '\r' && at + 1 < rest_.end()) ++at;
      if (*at != '\n') return false;
      end = Field::End::kLine;
    }
    rest_ = {at + 1, rest_.end()};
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
      const bool empty = trimmed(field.text).empty();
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
    return trimmed(record) == header_;
  }

  std::string_view header_;
  char delimiter_;
  char mark_;
  std::string_view data_;
  std::string_view rest_;
  std::uint64_t line_;
  std::vector<std::string> names_;
  std::vector<Use> uses_;  // By field, up to the last that has a name.
  BatchBuilder builder_;
  std::vector<std::size_t> number_fields_;
  std::vector<std::size_t> other_fields_;  // That the model reads.
};

}  // namespace

Batch decode_csv(const v1::Text& text, std::span<const Input> inputs) {
  return CsvDecoder(text, inputs).run();
}

}  // namespace tauline::formats
