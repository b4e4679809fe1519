#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "tauline/engine.hpp"
#include "tauline/v1/ingest.pb.h"

namespace tauline::sources {

/// A frame on its way from a source to the sinks. Each stage fills in its own part.
struct FrameInFlight {
  std::string source;  ///< Names the file or connection in messages.
  v1::Frame frame;
  Batch batch;                 ///< It views the frame.
  std::exception_ptr failure;  ///< Why there is no batch.
  Outcome outcome;

  struct Origin {
    std::string_view source;
    std::uint64_t line;
  };
  /// If the batch was put together from several places: by its lines, which then count from 1.
  std::vector<Origin> origins;
  [[nodiscard]] Origin origin_of(const Rejection& rejection) const {
    return origins.empty() ? Origin{source, rejection.line} : origins[rejection.line - 1];
  }
};
using Frames = std::vector<std::shared_ptr<FrameInFlight>>;

/// Decodes frames side by side on the shared threads, and hands them on in order. Any thread may
/// push; one takes.
class DecodeQueue {
 public:
  DecodeQueue(std::vector<Input> inputs, std::size_t threads)
      : inputs_(std::make_shared<std::vector<Input>>(std::move(inputs))), threads_(threads) {}

  /// Returns the number of frames pushed before it.
  std::uint64_t push(std::shared_ptr<FrameInFlight> frame);

  /// The next frames, up to the first that brings them to this many values. If given, `await_next`
  /// is called before each frame, with true for the first; it may push, and returns false to stop.
  [[nodiscard]] Frames take(std::size_t values, const std::function<bool(bool)>& await_next = {});
  /// For the thread that takes.
  [[nodiscard]] std::uint64_t taken() const { return taken_; }
  /// Whether less is waiting than the last take() had room for.
  [[nodiscard]] bool wants_more() const { return bytes_ < wanted_bytes_; }

 private:
  struct Slot;
  std::shared_ptr<Slot> pop();
  std::shared_ptr<Slot> first_unclaimed();

  std::shared_ptr<const std::vector<Input>> inputs_;
  std::size_t threads_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<Slot>> slots_;
  std::uint64_t pushed_ = 0;
  std::uint64_t taken_ = 0;
  std::atomic<std::size_t> bytes_ = 0;
  std::atomic<std::size_t> wanted_bytes_ = 0;
};

}  // namespace tauline::sources
