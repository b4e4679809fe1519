#pragma once

#include <memory>

#include "cluster/options.hpp"
#include "net/station.hpp"

namespace tauline::cluster {

/// A station that stands for a whole cluster: it learns its share of the partitions, passes what it
/// is given on to the broker, and reports on them all. The model may be left empty, for the
/// cluster's. Throws if it cannot join.
[[nodiscard]] std::unique_ptr<net::Station> make_worker(const ClusterOptions& cluster,
                                                        net::StationOptions options,
                                                        Duration interval,
                                                        net::FailureHandler failed);

}  // namespace tauline::cluster
