#pragma once

#include <future>
#include <map>
#include <mutex>
#include <stop_token>
#include <vector>

#include "backend/cluster/cluster.hpp"
#include "backend/cluster/file_progress.hpp"
#include "backend/cluster/partition_assigner.hpp"

namespace tauline::cluster {

/// Publishes records to their partitions in order, numbered so that workers apply each once. Any
/// thread may call it. Calls throw BrokerError once the broker has failed for longer than the
/// timeout; the producer must then be discarded.
class Producer {
 public:
  Producer(const Cluster& cluster, Duration timeout, std::stop_token stop = {});

  /// Returns what a worker will make of the records, apart from limits, lateness and repeats.
  /// Throws InputError if the frame is invalid. A frame that names its producer, or has a position,
  /// is safe to send again.
  Outcome send(const v1::Frame& frame);
  /// Waits until the broker has stored everything, and records how far each file has got.
  void flush();

  /// Where to go on with a file: everything up to the position's `end` is stored. That is 0 if a
  /// run ended before its first flush; the checksum is then that of its first frame. Empty if the
  /// file has never been sent.
  [[nodiscard]] std::optional<v1::FilePosition> position_of(const std::string& file);

 private:
  /// What is on its way to one partition.
  struct PartitionBuffer {
    std::optional<v1::Frame> open_frame;  // More text may be joined to it.
    std::size_t open_frame_bytes = 0;     // An upper bound.
    std::string message;
    std::shared_future<void> in_flight;  // Shared, so that a failure is thrown every time.
  };

  void begin_file(const v1::FilePosition& position);
  void add(std::uint32_t partition, v1::Frame part);
  void close_frame(std::uint32_t partition);
  void publish(std::uint32_t partition);
  void flush_locked();

  Cluster cluster_;
  Duration timeout_;
  std::stop_token stop_;
  std::size_t message_bytes_;
  std::string name_ = unique_name();

  std::mutex mutex_;
  PartitionAssigner assigner_;
  std::uint64_t frames_ = 0;
  FileProgress progress_;
  std::map<std::string, v1::FilePosition> unrecorded_;  // Each file's last frame since a flush.
  SteadyClock::time_point record_due_;
  std::vector<PartitionBuffer> buffers_;
};

}  // namespace tauline::cluster
