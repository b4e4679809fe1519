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
  /// With one thread, next() does the work itself.
  ReadAhead(std::unique_ptr<Source> source, std::span<const Input> inputs, std::size_t threads,
            Control& control);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead(ReadAhead&&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ReadAhead& operator=(ReadAhead&&) = delete;
  ~ReadAhead();

  /// Null at the end. Throws what reading or decoding this frame threw.
  std::unique_ptr<Decoded> next();

 private:
  struct Slot {
    std::unique_ptr<Decoded> decoded;
    std::exception_ptr failure;
    bool ready = false;
  };

  /// Returns false once there is no more to do.
  bool work();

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
