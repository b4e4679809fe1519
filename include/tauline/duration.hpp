#pragma once

#include <chrono>

namespace tauline {

using Duration = std::chrono::nanoseconds;

}  // namespace tauline
