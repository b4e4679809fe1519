#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "cluster/partition.hpp"

namespace tauline::cluster {

/// Keeps this worker's share of the partitions. Each worker rewrites a key of its own again and
/// again; one whose key stands still is taken for dead. No two clocks are ever compared.
class Keeper {
 public:
  Keeper(const Cluster& cluster, net::StationOptions options, FailureHandler failed);
  Keeper(const Keeper&) = delete;
  Keeper(Keeper&&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  Keeper& operator=(Keeper&&) = delete;
  /// Hands every partition over.
  ~Keeper();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::vector<std::shared_ptr<Partition>> held() const;

 private:
  struct Pulse {
    std::uint64_t revision;
    SteadyClock::time_point changed;
  };

  void round();
  void beat() const;
  /// In order, with this one among them.
  std::vector<std::string> living_workers();
  void let_go(const std::vector<Lease>& leases, std::size_t share);
  void take_up(std::vector<Lease>& leases, const std::vector<std::string>& workers,
               std::size_t share);

  const Cluster* cluster_;
  net::StationOptions options_;
  FailureHandler failed_;
  std::string name_;
  bool has_dashboard_;
  std::map<std::string, Pulse> pulses_;
  SteadyClock::time_point last_round_;
  mutable std::mutex mutex_;  // For changing `held_`, and for other threads.
  std::map<std::uint32_t, std::shared_ptr<Partition>> held_;
  std::jthread thread_;
};

}  // namespace tauline::cluster
