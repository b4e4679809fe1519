#include "sources/read_ahead.hpp"

namespace tauline::sources {
namespace {

// A live source that is silent for this long has nothing more at hand.
constexpr std::chrono::milliseconds kPause(2);
constexpr std::chrono::milliseconds kLongestGathering(100);

}  // namespace

ReadAhead::ReadAhead(Source& source, std::string name, std::vector<Input> inputs,
                     std::size_t threads, Control& control)
    : source_(&source),
      name_(std::move(name)),
      control_(&control),
      queue_(std::move(inputs), threads),
      most_queued_(4 * threads) {
  if (threads > 1) reader_ = std::jthread([this] { read_all(); });
}

ReadAhead::~ReadAhead() {
  const std::scoped_lock lock(mutex_);
  // The reader may be waiting for input that never comes.
  if (!std::exchange(ended_, true) && source_->live()) control_->stop = true;
  changed_.notify_all();
}

void ReadAhead::read_frame() {
  auto item = std::make_shared<FrameInFlight>(name_);
  std::optional<v1::Frame> frame;
  try {
    frame = source_->next();
  } catch (...) {
    item->failure = std::current_exception();
  }
  if (frame) item->frame = std::move(*frame);
  const bool pushed = frame || item->failure;
  if (pushed) queue_.push(std::move(item));
  const std::scoped_lock lock(mutex_);
  queued_ += pushed ? 1 : 0;
  ended_ = ended_ || !frame;
  changed_.notify_all();
}

void ReadAhead::read_all() {
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    changed_.wait(lock, [this] { return ended_ || queued_ < most_queued_; });
    if (ended_) return;
    lock.unlock();
    read_frame();
  }
}

bool ReadAhead::await_frame(bool first) {
  const bool may_wait = first || !source_->live();
  if (!reader_.joinable() && may_wait && !ended_) read_frame();
  std::unique_lock lock(mutex_);
  const auto settled = [this] { return queued_ > 0 || ended_; };
  if (may_wait) {
    changed_.wait(lock, settled);
  } else if (reader_.joinable()) {
    changed_.wait_for(lock, kPause, settled);
  }
  if (queued_ == 0) return false;
  if (--queued_ <= most_queued_ / 2) changed_.notify_all();
  return true;
}

Frames ReadAhead::next(std::size_t values) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestGathering;
  return queue_.take(values, [&](bool first) {
    return (first || std::chrono::steady_clock::now() < deadline) && await_frame(first);
  });
}

}  // namespace tauline::sources
