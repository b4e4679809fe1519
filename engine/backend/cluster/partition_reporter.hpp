#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "backend/cluster/lease_manager.hpp"

namespace tauline::cluster {

/// Publishes the reports of this worker's partitions, and answers queries about them.
class PartitionReporter {
 public:
  PartitionReporter(const Cluster& cluster, const LeaseManager& leases, Duration interval,
                    const FailureHandler& failed);

 private:
  /// Returns the time to wait until the next round.
  Duration publish_reports();
  void add_content(backend::LocalBackend& backend, v1::PartitionReport& report) const;
  void answer(const v1::Query& query, const std::string& reply);

  const Cluster* cluster_;
  const LeaseManager* leases_;
  Duration interval_;
  Duration last_round_{};
  std::mutex mutex_;
  std::map<std::uint32_t, std::uint64_t> sent_versions_;  // By partition.
  std::jthread reporting_;
  std::jthread answering_;
};

}  // namespace tauline::cluster
