#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tauline/row_sample.hpp"

namespace tauline::detail {

/// The rows of both sides of a comparison: those of `before` in their order, then those of `after`.
struct PooledRows {
  /// Of a very large sample it takes a random part.
  PooledRows(const RowSample& before, const RowSample& after);

  [[nodiscard]] std::size_t size() const { return y.size(); }
  /// 0 for before, 1 for after.
  [[nodiscard]] std::size_t side_of(std::size_t row) const { return row < first_after ? 0 : 1; }
  /// The part of a value for each row that belongs to one side.
  [[nodiscard]] std::span<const double> of_side(std::span<const double> values,
                                                std::size_t side) const {
    return side == 0 ? values.first(first_after) : values.subspan(first_after);
  }
  [[nodiscard]] double weight_of(std::size_t side) const;
  /// Drops all other rows. `kept` must rise.
  void keep(std::span<const std::size_t> kept);

  std::size_t first_after = 0;
  std::vector<std::vector<double>> x;  ///< By predictor.
  std::vector<double> y;
  std::vector<double> weights;      ///< Positive. They include the records that a row stands for.
  std::vector<double> own_weights;  ///< As in the stream.
};

}  // namespace tauline::detail
