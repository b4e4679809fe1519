#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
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
  std::atomic<std::uint64_t> resumed_files = 0;  ///< Of which a part was read before, and skipped.
};

/// How far a file has been read before, if at all. It is asked only while a source is opened.
using PositionLookup = std::function<std::optional<v1::FilePosition>(const std::string& file)>;

struct ReadOptions {
  std::vector<std::string> columns;
  v1::Dialect dialect;
  /// Waits for the file to grow, and opens it again when it is rotated.
  bool follow = false;
  /// If set, a file goes on from where it says, and its frames carry their positions.
  PositionLookup position_of;
  /// With both of those: first reads what has been rotated away since.
  bool read_rotated = false;
  /// If above 0, each record waits for its time to come, at this many times real speed.
  double speed = 0;
  /// The column that holds that time. Without one, it is the time at which a frame arrived.
  std::string time;
};

/// Opens a file, compressed or not, or "-" for standard input.
[[nodiscard]] std::unique_ptr<Source> open_file(const std::string& path, const ReadOptions& options,
                                                Control& control);
/// What open_file() opens for `follow`.
[[nodiscard]] std::unique_ptr<Source> follow_file(const std::string& path,
                                                  const ReadOptions& options, Control& control);
/// Holds each record of the source back until its time has come.
[[nodiscard]] std::unique_ptr<Source> paced(std::unique_ptr<Source> source,
                                            const ReadOptions& options, const Control& control);

}  // namespace tauline::sources
