#pragma once

#include "backend/cluster/cluster_view.hpp"
#include "report/dashboard.hpp"
#include "tauline/v1/prediction.pb.h"

// Queries that need the partitions' own state. Each call asks the workers of the partitions that
// are not stale, waits for a bounded time, and combines the results that have come.
namespace tauline::cluster {

/// `questions` is the frame, decoded.
[[nodiscard]] v1::Predictions predict(const Cluster& cluster, const ClusterView& view,
                                      const v1::Frame& frame, const Batch& questions,
                                      const PredictOptions& options);
[[nodiscard]] v1::Dashboard dashboard(const Cluster& cluster, const ClusterView& view,
                                      const report::DashboardQuery& wanted);

}  // namespace tauline::cluster
