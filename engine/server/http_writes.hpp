#pragma once

#include "server/http_message.hpp"

// The requests that add records.
namespace tauline::server {

/// The frames of a body of records or questions. A text is one frame, so it is applied whole or
/// not at all.
[[nodiscard]] std::vector<v1::Frame> frames_in_body(const HttpRequest& request,
                                                    std::vector<std::string> columns,
                                                    const v1::Dialect& dialect);

/// `POST /v1/records`.
asio::awaitable<HttpResponse> post_records(backend::Backend& backend, const HttpRequest& request);
/// `POST /write` and `/api/v2/write`.
asio::awaitable<HttpResponse> post_line_protocol(backend::Backend& backend,
                                                 const HttpRequest& request);

}  // namespace tauline::server
