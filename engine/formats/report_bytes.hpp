#pragma once

#include <string>

#include "model/reporter.hpp"

namespace tauline::formats {

/// The report as a serialised Snapshot.
[[nodiscard]] std::string to_bytes(const model::Report& report);

}  // namespace tauline::formats
