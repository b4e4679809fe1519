#pragma once

#include <functional>
#include <optional>

#include "backend/cluster/cluster.hpp"

namespace tauline::cluster {

/// Another worker has taken the partition.
class Fenced : public std::exception {};

/// A partition's entry in the bucket: who holds it, and its checkpoint.
class Lease {
 public:
  /// Reads it from the bucket.
  Lease(const Cluster& cluster, std::uint32_t partition);

  [[nodiscard]] std::uint32_t partition() const { return partition_; }
  [[nodiscard]] const v1::Lease& record() const { return record_; }

  /// Starts a new epoch. Returns false if the lease has changed since it was read.
  [[nodiscard]] bool take(const std::string& worker);
  /// Throws Fenced, having changed nothing, if it is no longer this holder's. `change` may be
  /// called more than once.
  void update(const std::function<void(v1::Lease&)>& change);

  /// Empty if there is none yet.
  [[nodiscard]] std::string read_checkpoint(Broker& broker) const;
  /// Stores the state, commits it with update(), and removes the partition's earlier checkpoints.
  void write_checkpoint(Broker& broker, std::string_view state, const v1::Progress& progress);

 private:
  [[nodiscard]] bool replace(const v1::Lease& wanted);
  [[nodiscard]] std::string key() const { return "partition." + std::to_string(partition_); }

  const Cluster* cluster_;
  std::uint32_t partition_;
  v1::Lease record_;
  std::uint64_t revision_ = 0;
};

}  // namespace tauline::cluster
