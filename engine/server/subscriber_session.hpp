#pragma once

#include <memory>

#include "server/listener.hpp"
#include "server/publisher.hpp"

namespace tauline::server {

/// Writes snapshots to a connection; those made while it was still writing one are skipped.
[[nodiscard]] std::shared_ptr<Session> make_subscriber_session(Stream stream, Publisher& publisher);

/// Keeps stale snapshots from queueing in the kernel.
void limit_unsent_bytes(Tcp::socket& socket);

}  // namespace tauline::server
