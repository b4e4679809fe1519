#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "estimators/aligned.hpp"
#include "formula/design.hpp"
#include "formula/lags.hpp"
#include "tauline/rows.hpp"

namespace tauline {

/// Turns records of one series into numbers for the estimators. It holds only buffers, so one
/// thread can use it for one series after another.
class DesignMatrix {
 public:
  /// What the predictors of a series' next records depend on, besides those records.
  struct Inputs {
    const Plan* plan;
    const Layout* layout;
    const Design* design;
    const Lags* lags;
    std::uint64_t count;  ///< Of the earlier records.
  };

  /// With categories, call this for each row in turn before build(). Returns false if the design
  /// lacks one of the row's cells.
  [[nodiscard]] bool find_cells(const Layout& layout, const Design& design, const Records& records,
                                Row row, std::size_t place);
  /// The result views this, until the next call.
  [[nodiscard]] Rows build(const Inputs& inputs, const Records& records, std::span<const Row> rows);

 private:
  detail::AlignedVector x_, y_, weights_;
  std::vector<std::uint32_t> first_columns_;  // For each row, one for each term.
};

}  // namespace tauline
