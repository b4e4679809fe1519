#pragma once

#include <span>

namespace tauline::detail {

[[nodiscard]] bool all_finite(std::span<const double> values);

// Each throws std::invalid_argument, showing the offending value.
void require_finite(std::span<const double> values, const char* name);
void require_weights(std::span<const double> weights, std::size_t records);
void require_sketch_level(double tau);
void require_decay_factor(double factor);

}  // namespace tauline::detail
