#pragma once

#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "backend/backend.hpp"
#include "backend/cluster/cluster.hpp"
#include "report/reporter.hpp"
#include "tauline/engine.hpp"

namespace tauline::cluster {

/// Keeps the last report of every partition, and combines them. Any thread may call it.
class ClusterView {
 public:
  ClusterView(const Cluster& cluster, const backend::BackendOptions& options,
              const backend::FailureHandler& failed);

  /// The counts of all partitions, and the status of each.
  [[nodiscard]] v1::Snapshot totals() const;
  [[nodiscard]] report::Report report() const;
  /// In a spread cluster, all partitions as one; otherwise an engine without records.
  [[nodiscard]] Engine merged() const;

 private:
  /// The parsed content of a report.
  struct Content {
    std::uint64_t version = 0;
    report::Report results;
    std::optional<Engine> state;  // In a spread cluster; `results` then has no series.
  };
  struct Entry {
    v1::PartitionReport report;  // Without its content.
    std::shared_ptr<const Content> content;
    SteadyClock::time_point received_at;
  };

  void store(v1::PartitionReport report);
  [[nodiscard]] std::shared_ptr<const Content> parse(const v1::PartitionReport& report) const;
  [[nodiscard]] std::vector<Entry> entries() const;
  [[nodiscard]] v1::Snapshot totals_of(const std::vector<Entry>& all) const;
  /// Drops the content of any entry whose merge would pass a limit.
  [[nodiscard]] Engine merge(std::vector<Entry>& all) const;

  const Cluster* cluster_;
  Engine empty_;
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  std::jthread receiving_;
};

}  // namespace tauline::cluster
