#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "cluster/lease.hpp"
#include "cluster/stream_reader.hpp"
#include "net/local_station.hpp"

namespace tauline::cluster {

using net::FailureHandler;

/// A partition that this worker holds. Its thread loads the checkpoint, feeds the stream to a
/// station and writes checkpoints. Any thread may call it.
class Partition {
 public:
  /// `failed` gets whatever makes it impossible to go on.
  Partition(const Cluster& cluster, net::StationOptions options, Lease lease,
            FailureHandler failed);

  [[nodiscard]] std::uint32_t number() const { return number_; }
  [[nodiscard]] std::uint64_t epoch() const { return epoch_; }
  /// Null while the checkpoint is being loaded.
  [[nodiscard]] std::shared_ptr<net::LocalStation> station() const;
  /// Without content. The station has at least the messages that it counts.
  [[nodiscard]] v1::Bulletin bulletin() const;

  /// Starts to write a last checkpoint and give the lease up.
  void leave() { thread_.request_stop(); }
  [[nodiscard]] bool leaving() const { return thread_.get_stop_token().stop_requested(); }
  [[nodiscard]] bool ended() const { return ended_; }
  /// Ends without a checkpoint, as another worker has the lease.
  void abandon() {
    abandoned_ = true;
    leave();
  }

 private:
  void run(const std::stop_token& stop);
  void start();
  void step();
  void deliver(const Message& message);
  void note_unreadable(const std::string& name, const std::string& why);
  void note_loss(std::uint64_t first, std::uint64_t last);
  void checkpoint();

  const Cluster* cluster_;
  net::StationOptions options_;
  FailureHandler failed_;
  std::uint32_t number_;
  std::uint64_t epoch_;
  std::string worker_;
  std::atomic<bool> abandoned_ = false;
  std::atomic<bool> ended_ = false;

  // The thread's own.
  Lease lease_;
  std::optional<Broker> broker_;  // A connection for its bulk, which would hold up the leases.
  std::optional<StreamReader> reader_;
  std::uint64_t unsaved_bytes_ = 0;
  bool unsaved_ = false;
  SteadyClock::time_point save_after_;

  mutable std::mutex mutex_;
  std::condition_variable drained_;
  v1::Progress progress_;
  std::uint64_t pending_ = 0;
  SteadyClock::time_point heard_;
  std::size_t queued_bytes_ = 0;
  std::shared_ptr<net::LocalStation> station_;

  std::jthread thread_;
};

}  // namespace tauline::cluster
