#pragma once

#include <generator>
#include <string>
#include <string_view>
#include <vector>

#include "report/reporter.hpp"

namespace tauline::report {

/// A metric of the process. Its texts must outlive the result of to_prometheus().
struct Gauge {
  std::string_view name;
  std::string_view help;
  double value;
};

/// The report in Prometheus's text format, version 0.0.4, in small parts. docs/http.md lists the
/// metrics.
[[nodiscard]] std::generator<std::string> to_prometheus(Report report, std::vector<Gauge> gauges);

}  // namespace tauline::report
