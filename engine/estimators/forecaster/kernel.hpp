#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tauline/detail/forecaster_state.hpp"
#include "tauline/rows.hpp"

namespace tauline::detail {

/// What learn() does with the last records if they do not complete a tile.
enum class Remainder : std::uint8_t { kLeave, kLearn };

/// Forecasts and learns records, which must have positive weights, and returns how many it learned.
/// It stops early if the state needs a restart. Records that it leaves must come first in the next
/// call.
std::size_t learn(ForecasterState& state, const Rows& rows, Remainder remainder, double* forecasts,
                  double* importances);

/// Forecasts the last record without learning it. The others must be those that learn() left.
void forecast(const ForecasterState& state, const Rows& rows, double* forecasts);

/// Each ensemble's blend for one record, in the forecaster's units.
[[nodiscard]] std::vector<double> blends_of(const ForecasterState& state, const Rows& record);

}  // namespace tauline::detail
