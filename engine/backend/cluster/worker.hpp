#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "backend/cluster/options.hpp"

namespace tauline::cluster {

/// A backend that stands for a whole cluster: it learns its share of the partitions, passes what it
/// is given on to the broker, and reports on them all. The model may be left empty, for the
/// cluster's. Throws if it cannot join.
[[nodiscard]] std::unique_ptr<backend::Backend> make_worker(const ClusterOptions& cluster,
                                                            backend::BackendOptions options,
                                                            Duration interval,
                                                            backend::FailureHandler failed);

}  // namespace tauline::cluster
