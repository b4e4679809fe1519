#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>

#include "tauline/v1/ingest.pb.h"
#include "util/file.hpp"

namespace tauline::storage {

/// Appends to a record log. One thread appends; any other may sync meanwhile, so that one wait for
/// the disk serves all the entries written during the one before.
class LogWriter {
 public:
  /// Starts a new file at entry `position`.
  LogWriter(std::filesystem::path folder, std::uint64_t position, std::uint64_t segment_bytes);

  /// Returns the bytes written. If it throws, the log is as it was.
  std::size_t append(const v1::Frame& frame);
  /// Entries written. For the appending thread.
  [[nodiscard]] std::uint64_t position() const { return position_; }

  /// Returns the entries that are now on the disk.
  std::uint64_t sync();

 private:
  void start_segment();

  std::filesystem::path folder_;
  std::uint64_t segment_bytes_;
  std::uint64_t size_ = 0;
  std::string bytes_;

  std::mutex mutex_;  // Guards the next two against sync().
  std::shared_ptr<const File> segment_;
  std::uint64_t position_;

  std::mutex sync_mutex_;  // Guards the rest.
  File mark_;
  std::uint64_t synced_ = 0;
  std::exception_ptr failure_;
};

}  // namespace tauline::storage
