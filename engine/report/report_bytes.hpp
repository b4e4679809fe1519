#pragma once

#include <string>

#include "report/reporter.hpp"

namespace tauline::report {

/// The report as a serialised Snapshot.
[[nodiscard]] std::string to_bytes(const Report& report);

}  // namespace tauline::report
