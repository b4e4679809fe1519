#pragma once

#include <hwy/base.h>

#include <span>

namespace tauline::detail {

/// Sorts in rising order, with vector instructions. The order of -0 and 0 differs from run to run.
void sort_values(std::span<double> values);
void sort_values(std::span<hwy::uint128_t> values);

}  // namespace tauline::detail
