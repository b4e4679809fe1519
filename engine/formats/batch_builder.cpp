#include "formats/batch_builder.hpp"

#include <fmt/format.h>

#include <cmath>

#include "tauline/error.hpp"
#include "util/text.hpp"

namespace tauline::formats {
namespace {

Decimal decimal_of(const v1::Dialect& dialect) {
  if (dialect.decimal().empty()) return Decimal::kUnknown;
  return dialect.decimal() == "," ? Decimal::kComma : Decimal::kPoint;
}

void resize(Batch::Column& column, Input::Kind kind, std::size_t rows) {
  if (kind == Input::Kind::kNumber) column.numbers.resize(rows);
  if (kind == Input::Kind::kText) column.texts.resize(rows);
  if (kind == Input::Kind::kTime) column.times.resize(rows);
}

}  // namespace

BatchBuilder::BatchBuilder(std::span<const Input> inputs, const v1::Dialect& dialect,
                           std::size_t room)
    : inputs_(inputs), room_(room), decimal_(decimal_of(dialect)), times_(dialect) {
  batch_.lines.reserve(room);
  for (const Input& input : inputs) resize(batch_.columns.emplace_back(), input.kind, room);
}

void BatchBuilder::make_room() {
  if (row() < room_) return;
  room_ = 64 + (4 * room_);
  for (std::size_t c = 0; c < inputs_.size(); ++c)
    resize(batch_.columns[c], inputs_[c].kind, room_);
}

void BatchBuilder::note(std::size_t input, std::size_t row, std::string_view text) {
  std::vector<std::string_view>& texts = batch_.columns[input].texts;
  if (texts.size() <= row) texts.resize(row + 1);
  texts[row] = text;
}

void BatchBuilder::set_text(std::size_t input, std::size_t row, std::string_view text) try {
  Batch::Column& column = batch_.columns[input];
  text = trimmed(text);
  if (inputs_[input].kind == Input::Kind::kNumber) {
    column.numbers[row] = parse_number(text, decimal_).value_or(std::nan(""));
    if (!std::isnan(column.numbers[row])) return;
  } else if (inputs_[input].kind == Input::Kind::kTime) {
    if (opens_file_ && row == 0) times_.check_first(text);
    column.times[row] = times_.read(text);
    if (column.times[row] != Batch::kNoTime) return;
  }
  note(input, row, text);
} catch (const InputError& error) {
  throw InputError(fmt::format("in {}, {}", in_quotes(inputs_[input].name), error.what()));
}

void BatchBuilder::set_number(std::size_t input, std::size_t row, double number) {
  Batch::Column& column = batch_.columns[input];
  if (inputs_[input].kind == Input::Kind::kNumber) {
    column.numbers[row] = number;
    return;
  }
  if (inputs_[input].kind == Input::Kind::kTime) {
    column.times[row] = times_.from_epoch(number);
    if (column.times[row] != Batch::kNoTime) return;
  }
  note(input, row, std::isnan(number) ? "" : batch_.keep(number_text(number)));
}

void BatchBuilder::set_integer(std::size_t input, std::size_t row, std::int64_t integer) {
  Batch::Column& column = batch_.columns[input];
  if (inputs_[input].kind == Input::Kind::kNumber) {
    column.numbers[row] = static_cast<double>(integer);
    return;
  }
  if (inputs_[input].kind == Input::Kind::kTime) {
    column.times[row] = times_.from_epoch(integer);
    if (column.times[row] != Batch::kNoTime) return;
  }
  note(input, row, batch_.keep(std::to_string(integer)));
}

void BatchBuilder::discard_row() {
  for (Batch::Column& column : batch_.columns) {
    if (row() < column.texts.size()) column.texts[row()] = {};
  }
}

void BatchBuilder::reject_row(std::uint64_t line, Reason reason, std::string message) {
  discard_row();
  batch_.rejections.push_back({line, reason, std::move(message)});
}

Batch BatchBuilder::finish() {
  for (std::size_t c = 0; c < inputs_.size(); ++c)
    resize(batch_.columns[c], inputs_[c].kind, row());
  return std::move(batch_);
}

}  // namespace tauline::formats
