#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "estimators/sorting.hpp"

namespace tauline::detail {

/// The quantiles of a column that is not empty, from at most `most` evenly spaced values of it.
class ColumnQuantiles {
 public:
  ColumnQuantiles(std::size_t size, std::size_t most, auto value_at)
      : sorted_(std::min(size, most)) {
    for (std::size_t i = 0; i < sorted_.size(); ++i)
      sorted_[i] = value_at(i * size / sorted_.size());
    sort_values(sorted_);
  }

  [[nodiscard]] std::span<const double> sorted() const { return sorted_; }
  [[nodiscard]] double at(double share) const {
    return sorted_[static_cast<std::size_t>(
        std::round(share * static_cast<double>(sorted_.size() - 1)))];
  }

 private:
  std::vector<double> sorted_;
};

}  // namespace tauline::detail
