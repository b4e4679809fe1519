#include "formats/time_tracker.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "formats/csv_fields.hpp"
#include "formats/decode.hpp"
#include "formats/field_index.hpp"
#include "formats/time_spellings.hpp"
#include "tauline/error.hpp"
#include "util/durations.hpp"
#include "util/log.hpp"

namespace tauline::formats {
namespace {

constexpr std::size_t kRowsToProbe = 8;
constexpr std::size_t kLinesToProbe = 1000;
constexpr std::int64_t kSecondsInDay = 86'400;
constexpr std::int64_t kNanosecondsInHour = 3'600'000'000'000;
constexpr std::int64_t kNanosecondsInDay = 24 * kNanosecondsInHour;
// The reference stays near the records, but trails them so that one wrong date cannot change the
// year.
constexpr std::int64_t kFarthestFromReference = 60 * kNanosecondsInDay;

v1::Text without_data(v1::Text& text) {
  std::string data = std::move(*text.mutable_data());
  text.clear_data();
  v1::Text copy = text;
  text.set_data(std::move(data));
  return copy;
}

/// Nothing if the text cannot be decoded; whoever decodes its frame will say why.
Batch cells_of(const v1::Text& text, std::span<const Input> inputs) try {
  return text.dialect().format() == v1::Dialect::CSV ? decode_csv(text, inputs)
                                                     : decode_json_lines(text, inputs);
} catch (const InputError&) {
  return {};
}

TimeReading examine_quietly(const TimeReader& reader, std::string_view cell) try {
  return reader.examine(cell);
} catch (const InputError&) {
  return {};
}

}  // namespace

TimeTracker::TimeTracker(const std::vector<std::string>& columns) {
  for (const std::string& name : columns) candidates_.push_back({name, Input::Kind::kText});
}

void TimeTracker::find_column(const v1::Text& text) {
  const TimeReader reader = TimeReader::for_frame(text.dialect());
  const bool csv = text.dialect().format() == v1::Dialect::CSV;
  v1::Text part;
  *part.mutable_dialect() = text.dialect();
  part.set_header(text.header());
  part.set_first_line(text.first_line());
  std::string_view rest = text.data();
  while (!rest.empty() && rows_probed_ < kRowsToProbe && lines_probed_ < kLinesToProbe) {
    std::size_t size = 0;
    for (std::size_t rows = rows_probed_;
         rows < kRowsToProbe && lines_probed_ < kLinesToProbe && size < rest.size();
         ++rows, ++lines_probed_) {
      size = csv ? size + record_length(rest.substr(size), text.dialect().delimiter()[0], true)
                 : std::min(rest.find('\n', size), rest.size() - 1) + 1;
    }
    part.set_data(rest.data(), size);
    rest.remove_prefix(size);
    const Batch batch = cells_of(part, candidates_);
    for (std::size_t row = 0; row < batch.size(); ++row, ++rows_probed_) {
      for (std::size_t c = 0; c < candidates_.size(); ++c) {
        const TimeReading reading = examine_quietly(reader, batch.columns[c].text(row));
        if (!reading.without_year && !reading.without_offset) continue;
        column_ = candidates_[c];
        first_line_ = batch.lines[row];
        return;
      }
    }
    part.set_first_line(part.first_line() + count_line_breaks(part.data()));
  }
}

void TimeTracker::annotate(v1::Text text, std::deque<v1::Text>& texts) {
  if (!column_ && rows_probed_ < kRowsToProbe && lines_probed_ < kLinesToProbe) find_column(text);
  if (!column_) return texts.push_back(std::move(text));

  v1::Text next = without_data(text);
  const Batch batch = cells_of(text, {&*column_, 1});
  TimeReader reader = TimeReader::for_frame(text.dialect());
  if (reference_.time) reader.set_reference(*reference_.time, reference_.added_days);
  const auto label = [](v1::Text& part, const Reference& reference) {
    if (reference.time) part.mutable_dialect()->set_reference_time(*reference.time);
    part.mutable_dialect()->set_added_days(reference.added_days);
  };
  std::string_view rest = text.data();
  for (std::size_t row = 0; row < batch.size(); ++row) {
    if (batch.lines[row] < first_line_) continue;
    const Reference before = reference_;
    follow(batch.columns[0].text(row), reader);
    if (reference_ == before || row == 0) continue;
    std::size_t size = 0;
    for (std::uint64_t line = next.first_line(); line < batch.lines[row]; ++line)
      size = rest.find('\n', size) + 1;
    v1::Text& part = texts.emplace_back(next);
    part.set_data(rest.data(), size);
    label(part, before);
    rest.remove_prefix(size);
    next.set_first_line(batch.lines[row]);
    next.clear_opens_file();
  }
  first_line_ = 0;
  next.set_data(rest.data(), rest.size());
  label(texts.emplace_back(std::move(next)), reference_);
}

void TimeTracker::follow(std::string_view cell, TimeReader& reader) {
  const AroundSeconds parts = cut_around_seconds(cell);
  if (run_ > 0 && parts.before == last_before_ && parts.after == last_after_) {
    // In hourly records the repeated hour shows only as twice the usual number at one time.
    if (++run_ > run_before_ && last_.other == last_.time + step_) {
      reference_.time = last_.other;
      reader.set_reference(*reference_.time, reference_.added_days);
      std::swap(last_.time, last_.other);
      run_ = 1;
    }
    return;
  }
  TimeReading reading = examine_quietly(reader, cell);
  if (reading.without_year) reading = choose_year(cell, reader);
  if (reading.time == Batch::kNoTime) return;
  if (reading.other != Batch::kNoTime && choose_occurrence(reading) == reading.other) {
    std::swap(reading.time, reading.other);
    reference_.time = reading.time;
    reader.set_reference(*reference_.time, reference_.added_days);
  }
  step_ = run_ == 0 ? 0 : reading.time - last_.time;
  trend_ += static_cast<int>(step_ > 0) - static_cast<int>(step_ < 0);
  run_before_ = std::exchange(run_, 1);
  last_ = reading;
  last_before_ = parts.before;
  last_after_ = parts.after;
}

TimeReading TimeTracker::choose_year(std::string_view cell, TimeReader& reader) {
  const auto read_near = [&](std::int64_t time) {
    reader.set_reference(time, reference_.added_days);
    return examine_quietly(reader, cell);
  };
  if (!reference_.time) {
    // The last such day that has come. Two days allow for any zone, and for clocks that are off.
    std::int64_t near = latest_.value_or(wall_time()) + ((2 - 182) * kNanosecondsInDay);
    TimeReading first = read_near(near);
    for (; first.extra_leap_day && near > 0; first = read_near(near))
      near -= 365 * kNanosecondsInDay;
    if (first.time == Batch::kNoTime) return first;
    reference_.time =
        std::min(first.time, first.other == Batch::kNoTime ? first.time : first.other);
  }
  const TimeReading reading = read_near(*reference_.time);
  if (reading.time == Batch::kNoTime) return reading;
  const Reference before = reference_;
  const std::int64_t ahead = reading.time - *reference_.time;
  if (std::abs(ahead) > kFarthestFromReference)
    reference_.time = reading.time - ((ahead > 0 ? 1 : -1) * (kFarthestFromReference / 2));
  make_room_for_leap_day(reading);
  return reference_ == before ? reading : read_near(*reference_.time);
}

void TimeTracker::make_room_for_leap_day(const TimeReading& reading) {
  const std::int64_t march = floor_divide(reading.clock, kSecondsInDay) * kSecondsInDay;
  const bool backwards = last_.clock >= march;
  // A stray February 29 moves nothing.
  if (reading.extra_leap_day && (!leap_day_ || leap_day_->march != march) &&
      std::abs(last_.clock - march) <= 2 * kSecondsInDay && (!backwards || trend_ <= 0)) {
    const int added_before = reference_.added_days - (backwards ? 1 : 0);
    leap_day_ = {march, added_before, added_before + 1};
    log_line(
        "times without a year reach February 29, but were put in a year that has none; from there "
        "on their dates are one day off, and the time between them is right");
  }
  if (!leap_day_) return;
  const bool before = reading.extra_leap_day || reading.clock < leap_day_->march;
  reference_.added_days = before ? leap_day_->added_before : leap_day_->added_after;
}

std::int64_t TimeTracker::choose_occurrence(const TimeReading& reading) const {
  const auto [first, second] = std::minmax(reading.time, reading.other);
  if (run_ == 0) {
    // A stream that starts in the repeated hour is most likely live.
    const std::int64_t now = latest_.value_or(wall_time());
    return std::abs(now - second) < kNanosecondsInHour / 2 ? second : first;
  }
  // Records are a little out of order more often than they leave a long gap, and seldom far.
  const auto cost = [this](std::int64_t time) {
    const bool against_trend = trend_ < 0 ? time > last_.time : time < last_.time;
    return static_cast<double>(std::abs(time - last_.time)) * (against_trend ? 3 : 1);
  };
  if (std::abs(first - last_.time) > kNanosecondsInDay) return trend_ < 0 ? second : first;
  return cost(second) < cost(first) ? second : first;
}

}  // namespace tauline::formats
