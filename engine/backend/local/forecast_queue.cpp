#include "backend/local/forecast_queue.hpp"

#include <fcntl.h>

#include <algorithm>

#include "report/forecast_csv.hpp"
#include "storage/blocks.hpp"
#include "util/log.hpp"

namespace tauline::backend {
namespace {

constexpr storage::FileKind kForecastMarkFile{"forecasts", 1};
constexpr const char* kForecastMarkName = "forecast-position";
constexpr std::size_t kMostUnwrittenBytes = 8U << 20U;
constexpr std::chrono::seconds kStalledAfter(2);
constexpr std::chrono::seconds kWritingWhileStopping(5);

std::uint64_t lines_in(std::string_view text) {
  return static_cast<std::uint64_t>(std::ranges::count(text, '\n'));
}

/// Empty if there is none. The mark is never synced, so a loss of power may damage it.
v1::ForecastPosition read_forecast_mark(const std::filesystem::path& folder) try {
  storage::BlockReader reader(folder / kForecastMarkName, kForecastMarkFile, 0);
  v1::ForecastPosition position;
  if (reader.next() == storage::BlockReader::Result::kBlock) reader.parse(position);
  return position;
} catch (const std::runtime_error&) {
  return {};
}

}  // namespace

ForecastQueue::ForecastQueue(const Engine& engine, const std::filesystem::path& path,
                             std::filesystem::path folder)
    : plan_(engine.model()),
      threads_(engine.options().threads),
      folder_(std::move(folder)),
      file_(path, report::forecast_header(plan_)) {}

void ForecastQueue::restore(const v1::StateHeader& header) {
  active_ = header.has_forecasts();
  if (!active_) return;
  const v1::ForecastPosition& synced = header.forecasts();
  v1::ForecastPosition latest = read_forecast_mark(folder_);
  if (latest.lines() < synced.lines() || latest.ByteSizeLong() == 0) latest = synced;
  earlier_end_ = file_.find_end(latest);
  // After a loss of power, the file may end before the mark.
  if (!earlier_end_ && latest.inode() == synced.inode()) earlier_end_ = file_.find_end(synced);
  lines_ = synced.lines();
  lines_to_skip_ = (earlier_end_ ? earlier_end_->lines : latest.lines()) - lines_;
  push(header.unwritten_forecasts());
}

void ForecastQueue::open(bool truncate) {
  if (earlier_end_ && !chunks_.empty()) {
    const File file(earlier_end_->path, O_WRONLY | O_APPEND);
    file.truncate(earlier_end_->size);
    for (const std::string& chunk : std::exchange(chunks_, {})) file.write(chunk);
    file.sync();
    bytes_ = 0;
  }
  active_ = true;
  lines_to_skip_ = 0;
  std::uint64_t written = lines_;
  for (const std::string& chunk : chunks_) written -= lines_in(chunk);
  position_.set_lines(written);
  file_.open(truncate);
  if (!folder_.empty()) mark_ = File(folder_ / kForecastMarkName, O_WRONLY | O_CREAT);
  advance({});
  if (!folder_.empty()) mark_.sync();
}

void ForecastQueue::take(const sources::Frames& frames) {
  if (!active_) return;
  for (const auto& frame : frames) {
    std::string rows;
    report::append_forecasts(plan_, frame->batch, frame->outcome.forecasts, threads_, rows);
    push(std::move(rows));
  }
}

void ForecastQueue::push(std::string rows) {
  lines_ += lines_in(rows);
  std::size_t skipped = 0;
  for (; lines_to_skip_ > 0 && skipped < rows.size(); --lines_to_skip_)
    skipped = rows.find('\n', skipped) + 1;
  if (rows.erase(0, skipped).empty()) return;
  const std::scoped_lock lock(mutex_);
  bytes_ += rows.size();
  chunks_.push_back(std::move(rows));
}

void ForecastQueue::store_in(v1::StateHeader& header) const {
  const std::scoped_lock lock(mutex_);
  *header.mutable_forecasts() = position_;
  std::string& unwritten = *header.mutable_unwritten_forecasts();
  for (const std::string& chunk : chunks_) unwritten += chunk;
  unwritten.erase(0, written_of_front_);
}

void ForecastQueue::write_until(std::uint64_t lines) try {
  for (auto progressed = SteadyClock::now(); !abandoned_;) {
    const bool progress = write_some(lines);
    const auto now = SteadyClock::now();
    if (progress) progressed = now;
    const bool stalled = now - progressed > kStalledAfter;
    if (stalled_.exchange(stalled) != stalled) {
      log_text(stalled ? "--forecasts is not being read; records wait until it is"
                       : "--forecasts is being read again");
    }
    if (progress && position_.lines() >= lines) return;
    if (stopping_ && !deadline_) deadline_ = now + kWritingWhileStopping;
    abandoned_ = deadline_ && (stalled || now > *deadline_);
  }
} catch (const std::exception&) {
  const std::scoped_lock lock(mutex_);
  failure_ = std::current_exception();
  abandoned_ = true;
}

bool ForecastQueue::write_some(std::uint64_t lines) {
  if (!file_.prepare()) return false;
  if (position_.lines() >= lines) return true;
  // The mark must name a new or emptied file before that gets any rows.
  if (const auto file = file_.regular_file();
      file && (file != regular_file_ || file->size() != position_.size()))
    advance({});
  std::unique_lock lock(mutex_);
  std::string_view rest = std::string_view(chunks_.front()).substr(written_of_front_);
  lock.unlock();
  rest = rest.substr(0, file_.write_some(rest));
  if (rest.empty()) return false;
  advance(rest);
  return true;
}

void ForecastQueue::advance(std::string_view written) {
  v1::ForecastPosition position;
  position.set_lines(position_.lines() + lines_in(written));
  file_.describe(position);
  if (!folder_.empty()) {
    std::string bytes = storage::first_line(kForecastMarkFile);
    storage::append_block(position, 0, bytes);
    mark_.seek(0);
    mark_.write(bytes);
  }
  const std::scoped_lock lock(mutex_);
  position_ = std::move(position);
  regular_file_ = file_.regular_file();
  bytes_ -= written.size();
  written_of_front_ += written.size();
  if (chunks_.empty() || written_of_front_ < chunks_.front().size()) return;
  chunks_.pop_front();
  written_of_front_ = 0;
}

bool ForecastQueue::full() const {
  const std::scoped_lock lock(mutex_);
  return bytes_ > kMostUnwrittenBytes;
}

std::exception_ptr ForecastQueue::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

std::uint64_t ForecastQueue::unwritten_lines() const {
  const std::scoped_lock lock(mutex_);
  return lines_ - position_.lines();
}

void ForecastQueue::sync() const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const File> file = regular_file_;
  lock.unlock();
  if (file) file->sync();
}

}  // namespace tauline::backend
