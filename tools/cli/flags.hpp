#pragma once

#include <functional>

namespace tauline::cli {

/// Reads the command line, and returns the command to run; it returns the exit status.
[[nodiscard]] std::function<int()> parse_command_line(int argc, const char* const* argv);

}  // namespace tauline::cli
