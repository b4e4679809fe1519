#pragma once

#include <memory>

#include "server/http_api.hpp"
#include "server/listener.hpp"

namespace tauline::server {

/// Reads HTTP requests and writes their responses, within limits of size and time.
[[nodiscard]] std::shared_ptr<Session> make_http_session(Stream stream,
                                                         std::span<HttpApi* const> apis,
                                                         const Security& security);

}  // namespace tauline::server
