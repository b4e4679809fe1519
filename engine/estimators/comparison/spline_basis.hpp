#pragma once

#include <cstddef>
#include <vector>

namespace tauline::detail {

/// Columns that span smooth functions of some predictors: linear splines of their ranks, and
/// products of pairs. Ranks make the basis the same in any units, and leave no row much leverage.
class SplineBasis {
 public:
  /// `predictors` holds one value for each row in each vector. Constant ones are left out.
  explicit SplineBasis(const std::vector<std::vector<double>>& predictors);

  /// The number of columns that columns() gives at least.
  [[nodiscard]] std::size_t linear_columns() const { return ranks_.size(); }
  /// A column for each predictor and up to `extra` more, one after another.
  [[nodiscard]] std::vector<double> columns(std::size_t extra) const;

 private:
  std::vector<std::vector<double>> ranks_;  // Strictly between 0 and 1.
  std::size_t curved_ = 0;                  // The first this many have more than two values.
};

}  // namespace tauline::detail
