#pragma once

#include <cstddef>
#include <span>

#include "tauline/rows.hpp"

namespace tauline::detail {

/// The pinball loss withstands an outlier in y but not in a predictor: a row that is further from
/// the column's median than all other rows together decides the slope alone. Sets the weight of
/// such rows, a few for each column at most, to zero. Returns how many there were. The rows must be
/// laid out by column.
std::size_t set_aside_leverage_outliers(const Rows& rows, std::span<double> weights);

}  // namespace tauline::detail
