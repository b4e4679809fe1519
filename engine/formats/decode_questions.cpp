#include <cmath>

#include "formats/decode.hpp"
#include "tauline/error.hpp"

namespace tauline::formats {
namespace {

/// Lines of the batch that have no value get one that is missing.
Batch::Column optional_column(const v1::Frame& frame, const Input& input, Batch& batch) try {
  const Batch own = decode(frame, {&input, 1});
  const Batch::Column& found = own.columns[0];
  Batch::Column column{.texts = std::vector<std::string_view>(batch.size())};
  input.kind == Input::Kind::kTime ? column.times.assign(batch.size(), Batch::kNoTime)
                                   : column.numbers.assign(batch.size(), std::nan(""));
  for (std::size_t row = 0, place = 0; row < batch.size(); ++row) {
    while (place < own.size() && own.lines[place] < batch.lines[row]) ++place;
    if (place == own.size() || own.lines[place] != batch.lines[row]) continue;
    input.kind == Input::Kind::kTime ? void(column.times[row] = found.times[place])
                                     : void(column.numbers[row] = found.numbers[place]);
    if (!found.text(place).empty()) column.texts[row] = batch.keep(std::string(found.text(place)));
    ++place;
  }
  return column;
} catch (const InputError& error) {
  if (error.code() != InputError::Code::kMissingColumn) throw;
  return {};
}

}  // namespace

Batch decode_questions(const v1::Frame& frame, const QuestionInputs& inputs) {
  Batch batch = decode(frame, inputs.required);
  for (const Input& input : inputs.optional)
    batch.columns.push_back(optional_column(frame, input, batch));
  return batch;
}

}  // namespace tauline::formats
