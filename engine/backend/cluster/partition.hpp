#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "backend/cluster/lease.hpp"
#include "backend/cluster/stream_reader.hpp"
#include "backend/local/local_backend.hpp"

namespace tauline::cluster {

using backend::FailureHandler;

/// A partition that this worker holds. Its thread loads the checkpoint, feeds the stream to a
/// backend and writes checkpoints. Any thread may call it.
class Partition {
 public:
  /// `failed` gets any error that it cannot recover from.
  Partition(const Cluster& cluster, backend::BackendOptions options, Lease lease,
            FailureHandler failed);

  [[nodiscard]] std::uint32_t number() const { return number_; }
  [[nodiscard]] std::uint64_t epoch() const { return epoch_; }
  /// Null while the checkpoint is being loaded.
  [[nodiscard]] std::shared_ptr<backend::LocalBackend> backend() const;
  /// Without content, and empty until the stream has answered. The backend has been given at least
  /// the messages that it counts.
  [[nodiscard]] std::optional<v1::PartitionReport> report() const;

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
  void submit(const Message& message);
  void note_unreadable(const std::string& name, const std::string& why);
  void note_loss(std::uint64_t messages, const std::string& what);
  void checkpoint();

  const Cluster* cluster_;
  backend::BackendOptions options_;
  FailureHandler failed_;
  std::uint32_t number_;
  std::uint64_t epoch_;
  std::string worker_;
  std::atomic<bool> abandoned_ = false;
  std::atomic<bool> ended_ = false;

  // Used only by the thread.
  Lease lease_;
  std::shared_ptr<Broker> broker_;  // A separate connection, so that records delay no heartbeat.
  std::optional<StreamReader> reader_;
  std::uint64_t unsaved_bytes_ = 0;
  bool unsaved_ = false;
  SteadyClock::time_point checkpoint_due_;

  mutable std::mutex mutex_;
  std::condition_variable drained_;
  v1::Progress progress_;
  std::uint64_t pending_ = 0;
  std::optional<SteadyClock::time_point> last_contact_;
  std::size_t queued_bytes_ = 0;
  std::shared_ptr<backend::LocalBackend> backend_;

  std::jthread thread_;
};

}  // namespace tauline::cluster
