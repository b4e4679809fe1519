#include "sources/read_ahead.hpp"

#include "formats/decode.hpp"

namespace tauline::sources {

ReadAhead::ReadAhead(std::unique_ptr<Source> source, std::span<const Input> inputs,
                     std::size_t threads, Control& control)
    : source_(std::move(source)), inputs_(inputs), control_(&control), most_ahead_(4 * threads) {
  for (std::size_t worker = 1; worker < threads; ++worker) {
    workers_.emplace_back([this] {
      while (work()) {
      }
    });
  }
}

ReadAhead::~ReadAhead() {
  const std::lock_guard lock(mutex_);
  // A worker may be waiting for input that never comes.
  if (!std::exchange(ended_, true)) control_->stop = true;
  changed_.notify_all();
}

bool ReadAhead::work() {
  std::unique_lock reading(reading_);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return ended_ || slots_.size() < most_ahead_; });
  if (ended_) return false;
  Slot& slot = slots_.emplace_back();
  lock.unlock();

  Slot result{.ready = true};
  try {
    if (std::optional<v1::Frame> frame = source_->next()) {
      reading.unlock();
      result.decoded = std::make_unique<Decoded>();
      result.decoded->frame = *std::move(frame);
      result.decoded->batch = formats::decode(result.decoded->frame, inputs_);
    }
  } catch (...) {
    result.failure = std::current_exception();
  }
  lock.lock();
  ended_ = ended_ || !result.decoded;
  slot = std::move(result);
  changed_.notify_all();
  return !ended_;
}

std::unique_ptr<Decoded> ReadAhead::next() {
  if (workers_.empty()) work();
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return slots_.empty() ? ended_ : slots_.front().ready; });
  if (slots_.empty()) return nullptr;
  Slot slot = std::move(slots_.front());
  slots_.pop_front();
  if (slots_.size() <= most_ahead_ / 2) changed_.notify_all();
  if (slot.failure) std::rethrow_exception(slot.failure);
  return std::move(slot.decoded);
}

}  // namespace tauline::sources
