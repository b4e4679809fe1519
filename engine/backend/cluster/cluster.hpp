#pragma once

#include <chrono>

#include "backend/cluster/broker.hpp"
#include "backend/cluster/names.hpp"
#include "backend/cluster/options.hpp"
#include "tauline/model.hpp"
#include "tauline/v1/cluster.pb.h"

namespace tauline::cluster {

/// A cluster's settings, and a connection to its broker, which copies share.
struct Cluster {
  /// Throws InputError if no worker has created it, or if a later release has.
  static Cluster find(const ClusterOptions& options, Duration timeout);
  /// Creates it if need be; otherwise the model may be left empty. Throws std::invalid_argument if
  /// what is given differs from what the cluster has.
  static Cluster join(const ClusterOptions& options, const Model& model,
                      const v1::Dialect& dialect);
  /// Likewise, on this broker instead of the one in the options.
  static Cluster join(std::shared_ptr<Broker> broker, const ClusterOptions& options,
                      const Model& model, const v1::Dialect& dialect);

  [[nodiscard]] Model model() const;

  std::shared_ptr<Broker> broker;
  Names names;
  v1::ClusterConfig config;
};

}  // namespace tauline::cluster
