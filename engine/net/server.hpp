#pragma once

#include "net/address.hpp"
#include "net/security.hpp"
#include "net/station.hpp"

namespace tauline::net {

struct ServerOptions {
  StationOptions station;
  Address ingest = Address::parse(kDefaultIngest);
  Address snapshots = Address::parse(kDefaultSnapshots);
  std::optional<Address> http;
  std::optional<Address> statsd;
  std::vector<std::string> statsd_allowed;
  Security security;
  Duration interval = std::chrono::seconds(1);
};

/// Runs until SIGTERM or SIGINT; then applies what producers have sent, publishes a last snapshot
/// and returns. Throws if it cannot start, or has to stop for another reason.
void serve(const ServerOptions& options);

}  // namespace tauline::net
