#include "sources/decode_queue.hpp"

#include <algorithm>

#include "formats/decode.hpp"
#include "formats/limits.hpp"
#include "util/parallel.hpp"

namespace tauline::sources {
namespace {

constexpr std::size_t kBytesWorthAThread = 16U << 10U;

}  // namespace

struct DecodeQueue::Slot {
  /// Does nothing if another thread has come first.
  void decode(std::span<const Input> inputs) {
    if (claimed.test_and_set()) return;
    try {
      if (!item->failure) item->batch = formats::decode(item->frame, inputs);
    } catch (...) {
      item->failure = std::current_exception();
    }
    decoded.test_and_set();
    decoded.notify_all();
  }

  std::shared_ptr<FrameInFlight> item;
  std::size_t bytes = 0;
  std::atomic_flag claimed;
  std::atomic_flag decoded;
};

std::uint64_t DecodeQueue::push(std::shared_ptr<FrameInFlight> frame) {
  const auto slot = std::make_shared<Slot>();
  slot->bytes = frame->frame.ByteSizeLong();
  slot->item = std::move(frame);
  if (threads_ == 1 || slot->bytes < kBytesWorthAThread) {
    slot->decode(*inputs_);
  } else {
    run_in_background([slot, inputs = inputs_] { slot->decode(*inputs); });
  }
  const std::scoped_lock lock(mutex_);
  bytes_ += slot->bytes;
  slots_.push_back(slot);
  return pushed_++;
}

std::shared_ptr<DecodeQueue::Slot> DecodeQueue::pop() {
  const std::scoped_lock lock(mutex_);
  if (slots_.empty()) return nullptr;
  std::shared_ptr<Slot> slot = std::move(slots_.front());
  slots_.pop_front();
  bytes_ -= slot->bytes;
  return slot;
}

std::shared_ptr<DecodeQueue::Slot> DecodeQueue::first_unclaimed() {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(slots_, [](const auto& slot) { return !slot->claimed.test(); });
  return found == slots_.end() ? nullptr : *found;
}

Frames DecodeQueue::take(std::size_t values, const std::function<bool(bool)>& await_next) {
  Frames frames;
  std::size_t gathered = 0;
  std::size_t bytes = 0;
  while (frames.empty() || (gathered < values && bytes < formats::kMostGatheredBytes)) {
    if (await_next && !await_next(frames.empty())) break;
    const std::shared_ptr<Slot> slot = pop();
    if (!slot) break;
    // Rather than wait for another thread, this one decodes the frames further on.
    for (auto next = slot; next && !slot->decoded.test(); next = first_unclaimed())
      next->decode(*inputs_);
    slot->decoded.wait(false);
    gathered += slot->item->batch.values();
    bytes += slot->bytes;
    frames.push_back(std::move(slot->item));
    ++taken_;
  }
  if (gathered > 0)
    wanted_bytes_ = std::min(values * bytes / gathered, formats::kMostGatheredBytes);
  return frames;
}

}  // namespace tauline::sources
