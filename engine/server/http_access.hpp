#pragma once

#include <boost/beast/http/message.hpp>
#include <optional>

#include "server/http_message.hpp"
#include "server/security.hpp"

namespace tauline::server {

/// The response to a request that lacks the token or comes from another site's page; else empty.
/// `request` has the path and the query. docs/security.md gives the rules.
[[nodiscard]] std::optional<HttpResponse> access_refusal(
    const boost::beast::http::request_header<>& header, const HttpRequest& request,
    const Security& security);

}  // namespace tauline::server
