#pragma once

#include <cstddef>
#include <span>

#include "estimators/aligned.hpp"
#include "estimators/dependence.hpp"
#include "estimators/numeric.hpp"
#include "estimators/solver/dense.hpp"

namespace tauline::detail {

/// The scores of a regression, one for each column, summed over consecutive batches of records.
class BatchSums {
 public:
  BatchSums(std::size_t batches, std::size_t columns)
      : batches_(batches), columns_(columns), values_(padded(batches) * columns, 0) {}
  /// Of each column times `factors`, over the rows from `first` up to `last`. The factors of other
  /// rows must be zero.
  BatchSums(Columns z, const AlignedVector& factors, std::size_t first, std::size_t last);

  [[nodiscard]] double& at(std::size_t batch, std::size_t column) {
    return values_[(column * padded(batches_)) + batch];
  }

  /// Of the estimate whose error is `influence` times the total score.
  [[nodiscard]] Dependence dependence(std::span<const double> influence,
                                      double independent_variance) const;

 private:
  std::size_t batches_;
  std::size_t columns_;
  AlignedVector values_;
};

}  // namespace tauline::detail
