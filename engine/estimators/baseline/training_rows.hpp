#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "tauline/row_sample.hpp"

namespace tauline::detail {

/// Rows that own their values, each weighted by the records that it stands for.
struct TrainingRows {
  /// Those of the sample that have some weight, in the order of their arrival.
  [[nodiscard]] static TrainingRows of(const RowSample& sample);

  [[nodiscard]] std::size_t size() const { return y.size(); }
  /// With only the first `count` columns.
  [[nodiscard]] Rows rows(std::size_t count) const {
    return {x.data(), count, 1, size(), y, weights};
  }
  [[nodiscard]] std::span<const double> column(std::size_t j) const {
    return std::span(x).subspan(j * size(), size());
  }
  [[nodiscard]] TrainingRows where(const std::function<bool(std::size_t)>& keeps) const;

  std::size_t columns = 0;
  std::vector<double> x;  // Column after column.
  std::vector<double> y;
  std::vector<double> weights;
};

/// The exact quantile regression of each level on the first `count` columns: the intercept, then
/// the slopes.
[[nodiscard]] std::vector<std::vector<double>> fit_lines(const TrainingRows& rows,
                                                         std::size_t count,
                                                         const std::vector<double>& taus,
                                                         RegressionOptions options);
[[nodiscard]] std::vector<double> values_of_line(std::span<const double> line, const Rows& rows);

}  // namespace tauline::detail
