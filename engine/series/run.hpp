#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "formula/design_matrix.hpp"
#include "tauline/forecasts.hpp"
#include "tauline/rows.hpp"

namespace tauline {

/// Consecutive records of one series that share a pane and a set of columns, with their forecasts.
/// Spans that do not apply are empty.
struct Run {
  Rows rows;
  /// False while a lag has no value yet: only y is then of use.
  bool has_predictors;
  std::uint64_t first_record;  ///< Its place in the series, from 1.
  std::span<const std::int64_t> times;
  std::span<const double> forecasts;
  std::span<const double> importances;
  std::span<const Forecasts::Side> sides;
  std::span<double> means;  ///< To be filled.

  [[nodiscard]] Run slice(std::size_t first, std::size_t count) const {
    const auto part = [first, count](auto all, std::size_t each = 1) {
      return all.empty() ? all : all.subspan(first * each, count * each);
    };
    return {rows.slice(first, count),
            has_predictors,
            first_record + first,
            part(times),
            part(forecasts, forecasts.size() / rows.size()),
            part(importances),
            part(sides),
            part(means)};
  }
};

/// The memory that a Run views. One thread uses it for one run after another.
struct RunBuffers {
  DesignMatrix matrix;
  std::vector<std::int64_t> times;
  detail::AlignedVector forecasts, importances, means;
  std::vector<Forecasts::Side> sides;
};

}  // namespace tauline
