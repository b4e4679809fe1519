#pragma once

#include <memory>

#include "net/listener.hpp"
#include "net/station.hpp"

namespace tauline::net {

/// Reads records from a connection, no faster than the station takes them.
[[nodiscard]] std::shared_ptr<Session> make_producer_session(Stream stream, Station& station);

}  // namespace tauline::net
