#pragma once

#include <cstdint>
#include <vector>

namespace tauline {

/// What was forecast for each accepted record of a batch, in input order.
struct Forecasts {
  enum class Side : std::int8_t { kInside, kBelow, kAbove };

  std::vector<std::uint32_t> rows;  ///< Places in the batch.
  std::vector<double> quantiles;    ///< The levels of one record after another; NaN if none.
  std::vector<double> means;        ///< NaN if none.
  std::vector<Side> sides;
};

}  // namespace tauline
