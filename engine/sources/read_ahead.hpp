#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "sources/decode_queue.hpp"
#include "sources/source.hpp"

namespace tauline::sources {

/// Feeds a source to a DecodeQueue, a bounded way ahead of the one thread that calls next().
class ReadAhead {
 public:
  /// With one thread, next() does the reading. `source` must outlive this.
  ReadAhead(Source& source, std::string name, std::vector<Input> inputs, std::size_t threads,
            Control& control);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead(ReadAhead&&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ReadAhead& operator=(ReadAhead&&) = delete;
  /// Stops a live source, through `control`, if it has not ended.
  ~ReadAhead();

  /// The next frame, and more until they hold this many values, unless that means waiting for a
  /// live source. Empty at the end. A failure to read comes as the last frame's failure.
  [[nodiscard]] Frames next(std::size_t values);

 private:
  void read_frame();
  void read_all();
  bool await_frame(bool first);

  Source* source_;
  std::string name_;
  Control* control_;
  DecodeQueue queue_;
  std::size_t most_queued_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t queued_ = 0;
  bool ended_ = false;
  std::jthread reader_;
};

}  // namespace tauline::sources
