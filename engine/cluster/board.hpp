#pragma once

#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "cluster/cluster.hpp"
#include "model/pipeline.hpp"
#include "model/reporter.hpp"
#include "net/station.hpp"

namespace tauline::cluster {

/// Keeps the last bulletin of every partition, and combines them. Any thread may call it.
class Board {
 public:
  Board(const Cluster& cluster, const net::StationOptions& options,
        const net::FailureHandler& failed);

  /// The counts of all partitions, and the status of each.
  [[nodiscard]] v1::Snapshot totals() const;
  [[nodiscard]] model::Report report() const;
  /// In a spread cluster, all partitions as one; otherwise an engine without records.
  [[nodiscard]] model::Pipeline merged() const;

 private:
  /// The content of a bulletin, read.
  struct Content {
    std::uint64_t version = 0;
    model::Report report;
    std::optional<model::Pipeline> state;  // In a spread cluster; the report then has no series.
  };
  struct Notice {
    v1::Bulletin bulletin;  // Without its content.
    std::shared_ptr<const Content> content;
    SteadyClock::time_point heard;
  };

  void pin(v1::Bulletin bulletin);
  [[nodiscard]] std::shared_ptr<const Content> read(const v1::Bulletin& bulletin) const;
  [[nodiscard]] std::vector<Notice> notices() const;
  [[nodiscard]] v1::Snapshot totals_of(const std::vector<Notice>& all) const;
  /// Drops the content of any that would pass a limit.
  [[nodiscard]] model::Pipeline merge(std::vector<Notice>& all) const;

  const Cluster* cluster_;
  model::Pipeline empty_;
  mutable std::mutex mutex_;
  std::vector<Notice> notices_;
  std::jthread listening_;
};

}  // namespace tauline::cluster
