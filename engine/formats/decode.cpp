#include "formats/decode.hpp"

#include <fmt/format.h>

#include <numeric>

#include "formats/batch_builder.hpp"
#include "formula/columns.hpp"
#include "tauline/engine.hpp"
#include "tauline/error.hpp"
#include "tauline/v1/prediction.pb.h"
#include "util/text.hpp"

namespace tauline::formats {
namespace {

std::size_t length_of(const v1::Column& column) {
  const int total = column.numbers_size() + column.texts_size() + column.integers_size();
  if (total != std::max({column.numbers_size(), column.texts_size(), column.integers_size()})) {
    throw InputError(fmt::format("the column {} fills more than one of numbers, texts and integers",
                                 in_quotes(column.name())));
  }
  return static_cast<std::size_t>(total);
}

}  // namespace

Batch decode_record_batch(const v1::RecordBatch& records, std::span<const Input> inputs,
                          v1::Dialect dialect) {
  const std::size_t rows = records.columns().empty() ? 0 : length_of(records.columns(0));
  std::vector<std::string> names;
  for (const v1::Column& column : records.columns()) {
    names.push_back(column.name());
    if (length_of(column) == rows) continue;
    throw InputError(fmt::format("the column {} has {} values, but {} has {}",
                                 in_quotes(column.name()), length_of(column), in_quotes(names[0]),
                                 rows));
  }
  dialect.set_decimal(".");
  BatchBuilder builder(inputs, dialect, rows);
  for (std::size_t input = 0; input < inputs.size() && rows > 0; ++input) {
    const v1::Column& column =
        records.columns(static_cast<int>(require_column(names, inputs[input].name)));
    if (inputs[input].kind == Input::Kind::kNumber && !column.numbers().empty()) {
      std::ranges::copy(column.numbers(), builder.batch().columns[input].numbers.begin());
      continue;
    }
    std::size_t row = 0;
    for (const double number : column.numbers()) builder.set_number(input, row++, number);
    for (const std::string& text : column.texts()) builder.set_text(input, row++, text);
    for (const std::int64_t integer : column.integers()) builder.set_integer(input, row++, integer);
  }
  builder.batch().lines.resize(rows);
  std::iota(builder.batch().lines.begin(), builder.batch().lines.end(), 1);
  builder.keep_bad_times();
  return builder.finish();
}

Batch decode(const v1::Frame& frame, std::span<const Input> inputs) {
  Batch batch;
  if (!frame.has_text()) {
    batch = decode_record_batch(frame.batch(), inputs);
  } else if (frame.text().dialect().format() == v1::Dialect::JSON_LINES) {
    batch = decode_json_lines(frame.text(), inputs);
  } else if (frame.text().dialect().format() == v1::Dialect::LINE_PROTOCOL) {
    batch = decode_line_protocol(frame.text(), inputs);
  } else if (frame.text().dialect().format() == v1::Dialect::STATSD) {
    batch = decode_statsd(frame.text(), inputs);
  } else {
    batch = decode_csv(frame.text(), inputs);
  }
  if (frame.has_arrival()) batch.arrival = frame.arrival();
  if (frame.has_key_limit()) batch.key_limit = frame.key_limit();
  return batch;
}

}  // namespace tauline::formats

namespace tauline {

Outcome Engine::add(const v1::RecordBatch& records) {
  return add(formats::decode_record_batch(records, inputs()));
}

v1::Predictions Engine::predict(const v1::RecordBatch& questions,
                                const PredictOptions& options) const {
  v1::Frame frame;
  *frame.mutable_batch() = questions;
  return predict(formats::decode_questions(frame, question_inputs(options)), options);
}

}  // namespace tauline
