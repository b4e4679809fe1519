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
  Lease(const Cluster& cluster, std::uint32_t partition);

  [[nodiscard]] std::uint32_t partition() const { return partition_; }
  [[nodiscard]] const v1::Lease& record() const { return record_; }

  /// Returns false if it has changed since it was read.
  [[nodiscard]] bool take(const std::string& worker);
  /// Throws Fenced, having changed nothing, if it is no longer this holder's.
  void update(const std::function<void(v1::Lease&)>& change);

  /// Empty if there is none yet.
  [[nodiscard]] std::string read_checkpoint(const Broker& broker) const;
  /// Stores the state, commits it with update(), and then removes what it makes needless.
  void write_checkpoint(const Broker& broker, std::string_view state, const v1::Progress& progress);

 private:
  [[nodiscard]] bool swap(const v1::Lease& wanted);
  [[nodiscard]] std::string key() const { return "partition." + std::to_string(partition_); }

  const Cluster* cluster_;
  std::uint32_t partition_;
  v1::Lease record_;
  std::uint64_t revision_ = 0;
};

}  // namespace tauline::cluster
