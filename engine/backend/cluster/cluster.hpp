#pragma once

#include <chrono>

#include "backend/cluster/broker.hpp"
#include "backend/cluster/names.hpp"
#include "tauline/model.hpp"
#include "tauline/v1/cluster.pb.h"

namespace tauline::cluster {

/// A cluster as one process knows it. Copies share the connection.
struct Cluster {
  /// Throws InputError if no worker has founded it.
  static Cluster find(const ClusterOptions& options, Duration timeout);
  /// Founds it if need be; otherwise the model may be left empty. Throws std::invalid_argument if
  /// what is given differs from what the cluster has.
  static Cluster join(const ClusterOptions& options, const Model& model,
                      const v1::Dialect& dialect);

  [[nodiscard]] Model model() const;

  BrokerOptions options;
  Broker broker;
  Names names;
  v1::ClusterConfig config;
};

}  // namespace tauline::cluster
