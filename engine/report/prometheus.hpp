#pragma once

#include <string>

#include "report/reporter.hpp"

namespace tauline::report {

/// The report in Prometheus's text format, version 0.0.4. docs/http.md lists the metrics.
[[nodiscard]] std::string to_prometheus(const Report& report);

}  // namespace tauline::report
