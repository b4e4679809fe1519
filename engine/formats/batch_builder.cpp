#include "formats/batch_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "formats/time_spellings.hpp"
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

/// The list may end before the rows do.
template <class Value>
void erase_rows(std::vector<Value>& values, const std::vector<bool>& erased) {
  std::size_t kept = 0;
  for (std::size_t row = 0; row < values.size(); ++row) {
    if (!erased[row]) values[kept++] = values[row];
  }
  values.resize(kept);
}

}  // namespace

BatchBuilder::BatchBuilder(std::span<const Input> inputs, const v1::Dialect& dialect,
                           std::size_t room)
    : inputs_(inputs),
      room_(room),
      has_pattern_(dialect.time_format().contains('%')),
      decimal_(decimal_of(dialect)),
      times_(TimeReader::for_frame(dialect)) {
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

void BatchBuilder::check_time(std::size_t input, std::size_t row, std::string_view text) {
  try {
    const std::string_view problem = times_.examine(text).problem;
    if (problem.empty()) return;
    bad_times_.push_back({row, fmt::format("{} is {}, but {}", in_quotes(inputs_[input].name),
                                           in_quotes(text), problem)});
  } catch (const InputError& error) {
    bad_times_.push_back(
        {row, fmt::format("in {}, {}", in_quotes(inputs_[input].name), error.what())});
  }
}

double BatchBuilder::seconds_of_date(std::size_t input, std::size_t row, std::string_view text) {
  try {
    const std::int64_t time = times_.read_date(text);
    constexpr std::int64_t kSecond = 1'000'000'000;
    const std::int64_t seconds = time / kSecond;
    if (time != Batch::kNoTime)
      return static_cast<double>(seconds) + (static_cast<double>(time % kSecond) / 1e9);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): one odd cell must not stop a run.
  }
  check_time(input, row, text);
  return std::nan("");
}

void BatchBuilder::set_text(std::size_t input, std::size_t row, std::string_view text) try {
  Batch::Column& column = batch_.columns[input];
  text = trimmed(text);
  if (inputs_[input].kind == Input::Kind::kNumber) {
    column.numbers[row] = parse_number(text, decimal_).value_or(std::nan(""));
    if (!std::isnan(column.numbers[row])) return;
    if (has_pattern_ || looks_like_date(text))
      column.numbers[row] = seconds_of_date(input, row, text);
    if (!std::isnan(column.numbers[row])) return;
  } else if (inputs_[input].kind == Input::Kind::kTime) {
    if (opens_file_ && row == 0) times_.check_first(text);
    column.times[row] = times_.read(text);
    if (column.times[row] != Batch::kNoTime) return;
    check_time(input, row, text);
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
    column.times[row] = times_.read(number);
    if (column.times[row] != Batch::kNoTime) return;
  }
  note(input, row, std::isnan(number) ? "" : batch_.keep(number_text(number)));
}

void BatchBuilder::set_integer(std::size_t input, std::size_t row, std::int64_t integer) try {
  Batch::Column& column = batch_.columns[input];
  if (inputs_[input].kind == Input::Kind::kNumber) {
    column.numbers[row] = static_cast<double>(integer);
    return;
  }
  if (inputs_[input].kind == Input::Kind::kTime) {
    if (opens_json_file_ && row == 0) times_.check_not_a_date(integer);
    column.times[row] = times_.read(integer);
    if (column.times[row] != Batch::kNoTime) return;
  }
  note(input, row, batch_.keep(std::to_string(integer)));
} catch (const InputError& error) {
  throw InputError(fmt::format("in {}, {}", in_quotes(inputs_[input].name), error.what()));
}

void BatchBuilder::discard_row() {
  while (!bad_times_.empty() && bad_times_.back().row == row()) bad_times_.pop_back();
  for (Batch::Column& column : batch_.columns) {
    if (row() < column.texts.size()) column.texts[row()] = {};
  }
}

void BatchBuilder::reject_row(std::uint64_t line, Reason reason, std::string message) {
  discard_row();
  batch_.rejections.push_back({line, reason, std::move(message)});
}

void BatchBuilder::reject_bad_times() {
  std::vector<bool> erased(row());
  for (BadTime& bad : bad_times_) {
    if (!erased[bad.row])
      batch_.rejections.push_back(
          {batch_.lines[bad.row], Reason::kBadTime, std::move(bad.message)});
    erased[bad.row] = true;
  }
  std::ranges::stable_sort(batch_.rejections, {}, &Rejection::line);
  for (Batch::Column& column : batch_.columns) {
    column.texts.resize(std::min(column.texts.size(), row()));
    erase_rows(column.numbers, erased);
    erase_rows(column.texts, erased);
    erase_rows(column.times, erased);
  }
  erase_rows(batch_.multiplicities, erased);
  erase_rows(batch_.lines, erased);
}

Batch BatchBuilder::finish() {
  for (std::size_t c = 0; c < inputs_.size(); ++c)
    resize(batch_.columns[c], inputs_[c].kind, row());
  if (!bad_times_.empty()) reject_bad_times();
  return std::move(batch_);
}

}  // namespace tauline::formats
