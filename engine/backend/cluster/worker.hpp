#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "backend/cluster/options.hpp"

namespace tauline::cluster {

struct Cluster;

/// A backend for a whole cluster: it applies its share of the partitions, forwards submitted frames
/// to the broker, and reports on all partitions. The model may be left empty, for the
/// cluster's. Throws if it cannot join.
[[nodiscard]] std::unique_ptr<backend::Backend> make_worker(const ClusterOptions& cluster,
                                                            backend::BackendOptions options,
                                                            Duration interval,
                                                            backend::FailureHandler failed);
/// Likewise, in a cluster that is already joined.
[[nodiscard]] std::unique_ptr<backend::Backend> make_worker(Cluster joined,
                                                            backend::BackendOptions options,
                                                            Duration interval,
                                                            backend::FailureHandler failed);

}  // namespace tauline::cluster
