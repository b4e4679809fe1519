#pragma once

#include <future>
#include <stop_token>
#include <vector>

#include "backend/cluster/cluster.hpp"
#include "backend/cluster/partition_assigner.hpp"

namespace tauline::cluster {

/// Publishes records to their partitions, exactly once and in order. For one thread. Calls throw
/// BrokerError once the broker has failed for longer than the timeout; it is then of no more use.
class Producer {
 public:
  Producer(const Cluster& cluster, Duration timeout, std::stop_token stop = {});

  /// Returns what a worker will make of the records, short of limits and lateness. Throws
  /// InputError if the frame is unfit. One that names its producer is known again if it comes
  /// twice.
  Outcome send(const v1::Frame& frame);
  /// Waits until the broker has stored everything.
  void flush();

 private:
  /// What is on its way to one partition.
  struct PartitionBuffer {
    std::optional<v1::Frame> open;  // More text may be joined to it.
    std::string message;
    std::string id;
    std::future<void> storing;
  };

  void add(std::uint32_t partition, v1::Frame frame);
  void close_frame(std::uint32_t partition);
  void publish(std::uint32_t partition);

  Cluster cluster_;
  Duration timeout_;
  std::stop_token stop_;
  std::size_t message_bytes_;
  PartitionAssigner assigner_;
  std::string name_ = unique_name();
  std::uint64_t frames_ = 0;
  std::vector<PartitionBuffer> buffers_;
};

}  // namespace tauline::cluster
