#pragma once

#include "backend/backend.hpp"
#include "backend/cluster/options.hpp"
#include "server/address.hpp"
#include "server/security.hpp"

namespace tauline::server {

/// One model, with the addresses that are its own.
struct ServedModel {
  std::string name = "default";
  backend::BackendOptions backend;
  cluster::ClusterOptions cluster;
  Address ingest = Address::parse(kDefaultIngest);
  Address snapshots = Address::parse(kDefaultSnapshots);
  std::optional<Address> statsd;
  std::vector<std::string> statsd_allowed;
  Duration interval = std::chrono::seconds(1);
};

struct ServerOptions {
  std::vector<ServedModel> models;
  std::optional<Address> http;
  Security security;
  /// Gets the first model's ingest address once the server listens.
  std::function<void(const Address&)> ready;
};

/// Runs until SIGTERM, SIGINT or SIGHUP; then applies what producers have sent, publishes a last
/// snapshot and returns. Throws if it cannot start, or has to stop for another reason.
void serve(const ServerOptions& options);

}  // namespace tauline::server
