#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tauline/quantile_fit.hpp"
#include "tauline/rows.hpp"

namespace tauline::detail {

/// Tells whether predictors are like those of some rows: each is within its column's values and in
/// no wide gap among them, and together they are no further out than the rows' own.
class Support {
 public:
  Support() = default;
  explicit Support(const Rows& rows);

  [[nodiscard]] bool contains(std::span<const double> x) const;
  [[nodiscard]] Interval range(std::size_t column) const { return ranges_[column]; }

 private:
  [[nodiscard]] std::vector<double> standardised(std::span<const double> x) const;
  [[nodiscard]] double leverage(std::span<const double> x) const;

  std::vector<std::vector<Interval>> covered_;  // By column, rising.
  std::vector<Interval> ranges_;
  std::vector<double> means_;      // Of the standardised columns.
  std::vector<double> precision_;  // The inverse of their covariance.
  double most_leverage_ = 0;
};

}  // namespace tauline::detail
