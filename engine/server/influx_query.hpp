#pragma once

#include "server/http_message.hpp"

namespace tauline::server {

/// `/query`, for the InfluxQL statements that clients send before they write. Throws InputError on
/// any other.
[[nodiscard]] HttpResponse answer_influx_query(const HttpRequest& request);

}  // namespace tauline::server
