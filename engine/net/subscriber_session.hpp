#pragma once

#include <memory>

#include "net/listener.hpp"
#include "net/publisher.hpp"

namespace tauline::net {

/// Writes snapshots to a connection; those made while it was still writing one are skipped.
[[nodiscard]] std::shared_ptr<Session> make_subscriber_session(Stream stream, Publisher& publisher);

/// Keeps stale snapshots from queueing in the kernel.
void limit_unsent_bytes(Tcp::socket& socket);

}  // namespace tauline::net
