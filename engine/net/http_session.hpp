#pragma once

#include <memory>

#include "net/http_api.hpp"
#include "net/listener.hpp"

namespace tauline::net {

/// Speaks HTTP/1.1 on a loopback connection, within limits, and turns away web pages of other
/// origins.
[[nodiscard]] std::shared_ptr<Session> make_http_session(Tcp::socket socket, HttpApi& api);

}  // namespace tauline::net
