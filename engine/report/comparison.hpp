#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "tauline/engine.hpp"
#include "tauline/v1/comparison.pb.h"

namespace tauline::report {

struct ComparisonOptions {
  std::vector<double> taus;  ///< They need not be those of either engine.
  std::optional<double> fail_above;
  std::size_t threads = 1;  ///< Results do not depend on it.
};

/// Throws std::invalid_argument, naming the flag, if the models differ in their response,
/// predictors, keys or weights.
void require_same_variables(const Model& a, const Model& b);

/// Compares all the records that two engines hold, key by key. Throws std::invalid_argument on a
/// bad level, or if the engines differ in their variables.
[[nodiscard]] v1::Comparison compare(const Engine& before, const Engine& after,
                                     const ComparisonOptions& options);

/// Whether the level has a ratio or a difference.
[[nodiscard]] inline bool was_compared(const v1::LevelChange& level) {
  return level.has_ratio() || level.has_difference();
}

}  // namespace tauline::report
