#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sources/decode_queue.hpp"
#include "sources/source.hpp"

namespace tauline::backend {

/// Takes what the engine made of each frame, in order, on the driver's thread.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink(Sink&&) = delete;
  Sink& operator=(const Sink&) = delete;
  Sink& operator=(Sink&&) = delete;
  virtual ~Sink() = default;

  /// It may keep the frames, but not change them.
  virtual void take(const sources::Frames& frames) = 0;
  /// Returns once all that it has taken is written.
  virtual void flush() {}
};

/// The one path from ordered frames through an engine to sinks, for a replay, a server, its
/// recovery and a cluster's worker. For one thread. The engine and the sinks must outlive it.
class Driver {
 public:
  explicit Driver(Engine& engine) : engine_(&engine) {}

  /// Sinks take frames in the order in which they were added.
  void add_sink(Sink& sink) { sinks_.push_back(&sink); }

  /// Bounds the values that run() gathers for one step, and so the memory that the step takes.
  void limit_gathering(std::size_t values) { most_values_ = values; }

  /// Fills in the outcome of each frame, and hands them to the sinks. None may have failed.
  void apply(const sources::Frames& frames);
  /// Applies a whole source. If a frame fails, those before it are applied and flushed, and then
  /// its failure is thrown. `prepare`, if given, may change each frame first.
  void run(sources::Source& source, const std::string& name, sources::Control& control,
           const std::function<void(sources::FrameInFlight&)>& prepare = {});
  void flush();

 private:
  Engine* engine_;
  std::vector<Sink*> sinks_;
  std::size_t most_values_ = SIZE_MAX;
};

}  // namespace tauline::backend
