#pragma once

#include <fmt/format.h>

#include <random>
#include <string>

namespace tauline {

/// One that nothing else has.
[[nodiscard]] inline std::string unique_name() {
  std::random_device device;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", device(), device(), device(), device());
}

}  // namespace tauline
