#pragma once

#include <cstddef>
#include <vector>

#include "tauline/rows.hpp"

namespace tauline::detail {

/// A few records, held until there are more.
struct WaitingRows {
  [[nodiscard]] std::size_t size() const { return y.size(); }
  [[nodiscard]] Rows rows(std::size_t predictors) const {
    return {x.data(), predictors, predictors, 1, y, weights};
  }
  void append(const Rows& more);
  void clear();
  bool operator==(const WaitingRows&) const = default;
  void serialize(auto& archive) { archive(x, y, weights); }

  std::vector<double> x;
  std::vector<double> y;
  std::vector<double> weights;  // Empty while all are 1.
};

}  // namespace tauline::detail
