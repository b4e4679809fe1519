#pragma once

#include <string>

#include "model/reporter.hpp"

namespace tauline::formats {

/// The report in Prometheus's text format, version 0.0.4. docs/http.md lists the metrics.
[[nodiscard]] std::string to_prometheus(const model::Report& report);

}  // namespace tauline::formats
