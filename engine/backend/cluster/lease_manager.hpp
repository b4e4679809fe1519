#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "backend/cluster/partition.hpp"

namespace tauline::cluster {

/// Keeps this worker's share of the partitions. Each worker rewrites a key of its own as a
/// heartbeat, and counts as dead once that stops changing, so the workers' clocks need not agree.
class LeaseManager {
 public:
  LeaseManager(const Cluster& cluster, backend::BackendOptions options, FailureHandler failed);
  LeaseManager(const LeaseManager&) = delete;
  LeaseManager(LeaseManager&&) = delete;
  LeaseManager& operator=(const LeaseManager&) = delete;
  LeaseManager& operator=(LeaseManager&&) = delete;
  /// Hands every partition over.
  ~LeaseManager();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::vector<std::shared_ptr<Partition>> held() const;

 private:
  struct Heartbeat {
    std::uint64_t revision;
    SteadyClock::time_point changed;
  };

  void rebalance();
  void send_heartbeat() const;
  /// Sorted, and with this one among them.
  std::vector<std::string> live_workers();
  void release_surplus(const std::vector<Lease>& leases, std::size_t share);
  void acquire_share(std::vector<Lease>& leases, const std::vector<std::string>& workers,
                     std::size_t share);

  const Cluster* cluster_;
  backend::BackendOptions options_;
  FailureHandler failed_;
  std::string name_;
  bool has_dashboard_;
  std::map<std::string, Heartbeat> heartbeats_;
  SteadyClock::time_point last_round_;
  mutable std::mutex mutex_;  // For changing `held_`, and for other threads.
  std::map<std::uint32_t, std::shared_ptr<Partition>> held_;
  std::jthread thread_;
};

}  // namespace tauline::cluster
