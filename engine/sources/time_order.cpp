#include "sources/time_order.hpp"

#include "formats/limits.hpp"
#include "series/timeline.hpp"
#include "sources/read_ahead.hpp"
#include "util/durations.hpp"

namespace tauline::sources {
namespace {

/// What is stored of a row before its cells.
struct RowHeader {
  std::uint64_t source;
  std::uint64_t line;
  double multiplicity;
};

void put(const auto& value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class Value>
Value take(std::string_view& bytes) {
  Value value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

void put_cell(Input::Kind kind, const Batch::Column& column, std::size_t row, std::string& bytes) {
  if (kind == Input::Kind::kNumber) put(column.numbers[row], bytes);
  if (kind == Input::Kind::kTime) put(column.times[row], bytes);
  put(static_cast<std::uint32_t>(column.text(row).size()), bytes);
  bytes += column.text(row);
}

void take_cell(Input::Kind kind, std::string_view& bytes, Batch::Column& column) {
  if (kind == Input::Kind::kNumber) column.numbers.push_back(take<double>(bytes));
  if (kind == Input::Kind::kTime) column.times.push_back(take<std::int64_t>(bytes));
  const auto size = take<std::uint32_t>(bytes);
  column.texts.push_back(bytes.substr(0, size));
  bytes.remove_prefix(size);
}

}  // namespace

bool needs_time_order(const Plan& plan) {
  return plan.time && (plan.windowed() ? plan.model.adaptive_lateness : plan.ages_by_time());
}

bool OrderCheck::holds_through(Source& source) {
  const Model& model = plan_->model;
  Control control;
  ReadAhead input(source, "", {plan_->inputs[*plan_->time]}, threads_, control);
  for (Frames frames; !(frames = input.next(0)).empty() && !frames[0]->failure;) {
    for (const std::int64_t time : frames[0]->batch.columns[0].times) {
      if (time < -kFarthestTime || time > kFarthestTime) continue;
      if (time < oldest_allowed_) return false;
      if (time <= newest_) continue;
      newest_ = time;
      oldest_allowed_ = plan_->windowed() ? (due_at(*plan_, time) + 1) * model.every.count()
                                          : time - model.half_life.count();
    }
  }
  return true;
}

void TimeSorter::take_rows(FrameInFlight& frame) {
  if (sources_.empty() || sources_.back() != frame.source) sources_.push_back(frame.source);
  Batch& batch = frame.batch;
  const bool sampled = !batch.multiplicities.empty();
  has_multiplicities_ = has_multiplicities_ || sampled;
  std::string bytes;
  for (std::size_t row = 0; row < batch.size(); ++row) {
    bytes.clear();
    put(RowHeader{sources_.size() - 1, batch.lines[row], sampled ? batch.multiplicities[row] : 1},
        bytes);
    for (std::size_t c = 0; c < plan_->inputs.size(); ++c)
      put_cell(plan_->inputs[c].kind, batch.columns[c], row, bytes);
    sorter_.add(batch.columns[*plan_->time].times[row], bytes);
  }
  batch = {.columns = std::vector<Batch::Column>(plan_->inputs.size()),
           .rejections = std::move(batch.rejections)};
}

std::shared_ptr<FrameInFlight> TimeSorter::next() {
  std::string rows;
  for (std::optional<std::string_view> row;
       rows.size() < formats::kReadBytes && (row = sorter_.next());)
    rows += *row;
  if (rows.empty()) return nullptr;
  auto frame = std::make_shared<FrameInFlight>();
  Batch& batch = frame->batch;
  batch.columns.resize(plan_->inputs.size());
  for (std::string_view bytes = batch.keep(std::move(rows)); !bytes.empty();) {
    const auto header = take<RowHeader>(bytes);
    frame->origins.push_back({sources_[header.source], header.line});
    batch.lines.push_back(frame->origins.size());
    if (has_multiplicities_) batch.multiplicities.push_back(header.multiplicity);
    for (std::size_t c = 0; c < plan_->inputs.size(); ++c)
      take_cell(plan_->inputs[c].kind, bytes, batch.columns[c]);
  }
  return frame;
}

}  // namespace tauline::sources
