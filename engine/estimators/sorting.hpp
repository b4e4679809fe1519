#pragma once

#include <hwy/base.h>

#include <span>

namespace tauline::detail {

/// Sorts in rising order, with vector instructions. No value may be NaN or infinite. -0 may become
/// 0.
void sort_values(std::span<double> values);
void sort_values(std::span<hwy::uint128_t> values);

}  // namespace tauline::detail
