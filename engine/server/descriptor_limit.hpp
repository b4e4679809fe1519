#pragma once

#include <cstddef>

#include "server/server.hpp"

namespace tauline::server {

/// Raises the limit on open files as far as it may, and returns how many connections each listener
/// can then take without leaving the state folders, the outputs or the broker short of descriptors.
[[nodiscard]] std::size_t connections_per_listener(const ServerOptions& options);

}  // namespace tauline::server
