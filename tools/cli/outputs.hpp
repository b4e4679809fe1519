#pragma once

#include <string>
#include <vector>

#include "cli/commands.hpp"

namespace tauline::cli {

/// Throws std::invalid_argument if writing `output` would destroy one of `others`, or is bound to
/// fail.
void check_output(const std::string& flag, const std::string& output,
                  const std::vector<std::string>& others);

/// Checks every output of `replay`, before anything is read.
void check_outputs(const Arguments& arguments);

}  // namespace tauline::cli
