#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tauline/v1/ingest.pb.h"

namespace tauline::sources {

/// Frames, one after another. Any one thread at a time may take them.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source(Source&&) = delete;
  Source& operator=(const Source&) = delete;
  Source& operator=(Source&&) = delete;
  virtual ~Source() = default;

  /// Waits for the next frame. Empty at the end, or once stopped. Throws InputError.
  virtual std::optional<v1::Frame> next() = 0;
  /// Whether next() may have to wait for something to be written, or for time to pass.
  [[nodiscard]] virtual bool live() const { return true; }
};

/// Shared with whoever watches or stops the reading.
struct Control {
  std::atomic<bool> stop = false;
  std::atomic<std::uint64_t> bytes_read = 0;
};

struct ReadOptions {
  std::vector<std::string> columns;
  v1::Dialect dialect;
  /// Waits for the file to grow, and opens it again when it is rotated.
  bool follow = false;
  /// If above 0, each record waits for its time to come, at this many times real speed.
  double speed = 0;
  /// The column that holds that time. Without one, it is the time at which a frame arrived.
  std::string time;
};

/// Opens a file, compressed or not, or "-" for standard input.
[[nodiscard]] std::unique_ptr<Source> open_file(const std::string& path, const ReadOptions& options,
                                                Control& control);
/// Holds each record of the source back until its time has come.
[[nodiscard]] std::unique_ptr<Source> paced(std::unique_ptr<Source> source,
                                            const ReadOptions& options, const Control& control);

}  // namespace tauline::sources
