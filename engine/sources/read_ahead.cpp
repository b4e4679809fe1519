#include "sources/read_ahead.hpp"

#include "formats/decode.hpp"
#include "formats/limits.hpp"

namespace tauline::sources {
namespace {

// A live source that is silent for this long has nothing more at hand.
constexpr std::chrono::milliseconds kPause(2);
constexpr std::chrono::milliseconds kLongestGathering(100);

}  // namespace

ReadAhead::ReadAhead(std::unique_ptr<Source> source, std::span<const Input> inputs,
                     std::size_t threads, Control& control)
    : source_(std::move(source)), inputs_(inputs), control_(&control), most_ahead_(4 * threads) {
  for (std::size_t worker = 1; worker < threads; ++worker) {
    workers_.emplace_back([this] {
      while (work(std::unique_lock(reading_), true)) {
      }
    });
  }
}

ReadAhead::~ReadAhead() {
  const std::scoped_lock lock(mutex_);
  // A worker may be waiting for input that never comes.
  if (!std::exchange(ended_, true)) control_->stop = true;
  changed_.notify_all();
}

bool ReadAhead::work(std::unique_lock<std::mutex> reading, bool wait_for_room) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !wait_for_room || ended_ || slots_.size() < most_ahead_; });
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

bool ReadAhead::await_slot(std::unique_lock<std::mutex>& lock, bool patient) {
  const auto settled = [this] { return slots_.empty() ? ended_ : slots_.front().ready; };
  const bool may_read = !source_->live() || (workers_.empty() && patient);
  while (may_read && !settled() && !ended_ && slots_.size() < most_ahead_) {
    lock.unlock();
    // A worker that holds the source may be waiting for room, which only this thread can make.
    std::unique_lock reading(reading_, std::try_to_lock);
    const bool helped = reading.owns_lock() && work(std::move(reading), false);
    if (!helped) std::this_thread::yield();
    lock.lock();
  }
  if (patient || !source_->live()) {
    changed_.wait(lock, settled);
  } else if (!workers_.empty()) {
    changed_.wait_for(lock, kPause, settled);
  }
  return !slots_.empty() && slots_.front().ready;
}

std::vector<std::unique_ptr<Decoded>> ReadAhead::next(std::size_t values) {
  std::vector<std::unique_ptr<Decoded>> taken;
  const auto deadline = std::chrono::steady_clock::now() + kLongestGathering;
  std::size_t gathered = 0;
  std::size_t bytes = 0;
  std::unique_lock lock(mutex_);
  while (await_slot(lock, taken.empty()) && (taken.empty() || slots_.front().decoded)) {
    Slot slot = std::move(slots_.front());
    slots_.pop_front();
    if (slots_.size() <= most_ahead_ / 2) changed_.notify_all();
    if (slot.failure) std::rethrow_exception(slot.failure);
    if (!slot.decoded) break;
    gathered += slot.decoded->batch.values();
    bytes += slot.decoded->frame.text().data().size();
    taken.push_back(std::move(slot.decoded));
    if (gathered >= values || bytes >= formats::kMostGatheredBytes ||
        std::chrono::steady_clock::now() > deadline)
      break;
  }
  return taken;
}

}  // namespace tauline::sources
