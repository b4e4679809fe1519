#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "server/listener.hpp"

namespace tauline::server {

/// Reads records from a connection, no faster than the backend takes them.
[[nodiscard]] std::shared_ptr<Session> make_producer_session(Stream stream,
                                                             backend::Backend& backend);

}  // namespace tauline::server
