#pragma once

#include <vector>

#include "estimators/solver/problem.hpp"

namespace tauline::detail {

/// Finds starts for the simplex by a few gradient steps on a smoothed loss. As the columns are
/// orthonormal, a gradient step is nearly a Newton step. Only speed depends on how good they are.
class Descent {
 public:
  /// Makes a Huber fit of the centre, which all levels share. The problem must outlive this.
  explicit Descent(const Problem& problem);

  [[nodiscard]] std::vector<double> start_for(double tau) const;

 private:
  const Problem* problem_;
  double total_weight_;
  std::vector<double> centre_;
  std::vector<double> shift_;   // The change of gamma that adds 1 to every fitted value.
  std::vector<double> sample_;  // A sorted sample of the residuals of `centre_`.
  double scale_ = 1;            // The median absolute residual.
};

}  // namespace tauline::detail
