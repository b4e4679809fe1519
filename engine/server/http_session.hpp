#pragma once

#include <memory>

#include "server/http_api.hpp"
#include "server/listener.hpp"

namespace tauline::server {

/// Speaks HTTP/1.1 within limits, checks the token, and turns away web pages of other
/// origins.
[[nodiscard]] std::shared_ptr<Session> make_http_session(Stream stream,
                                                         std::span<HttpApi* const> apis,
                                                         const Security& security);

}  // namespace tauline::server
