#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "sources/source.hpp"
#include "tauline/batch.hpp"

namespace tauline::sources {

/// A batch, with the frame that its texts view.
struct Decoded {
  v1::Frame frame;
  Batch batch;
};

/// Reads and decodes a source on other threads, a bounded way ahead, and keeps the order.
class ReadAhead {
 public:
  /// The caller of next() is one of the threads.
  ReadAhead(std::unique_ptr<Source> source, std::span<const Input> inputs, std::size_t threads,
            Control& control);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead(ReadAhead&&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ReadAhead& operator=(ReadAhead&&) = delete;
  ~ReadAhead();

  /// The next frame, and more until they hold this many values, unless that means waiting for a
  /// live source. Empty at the end. Throws what reading or decoding the first of them threw.
  std::vector<std::unique_ptr<Decoded>> next(std::size_t values);

 private:
  struct Slot {
    std::unique_ptr<Decoded> decoded;
    std::exception_ptr failure;
    bool ready = false;
  };

  /// Reads and decodes one frame. Returns false once there is no more to do.
  bool work(std::unique_lock<std::mutex> reading, bool wait_for_room);
  /// Returns false if the next slot is not ready, and never will be or would take too long.
  bool await_slot(std::unique_lock<std::mutex>& lock, bool patient);

  std::unique_ptr<Source> source_;
  std::span<const Input> inputs_;
  Control* control_;
  std::size_t most_ahead_;
  std::mutex reading_;  // Held while the source is in use.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Slot> slots_;
  bool ended_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace tauline::sources
