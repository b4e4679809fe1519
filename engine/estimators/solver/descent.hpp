#pragma once

#include <Eigen/Core>
#include <vector>

#include "estimators/solver/problem.hpp"

namespace tauline::detail {

/// Finds starts for the simplex by a few gradient steps on a smoothed loss. As the columns are
/// orthonormal, a gradient step is nearly a Newton step. Only speed depends on how good they are.
class Descent {
 public:
  /// Makes a robust fit of the middle, which all levels share. The problem must outlive this.
  explicit Descent(const Problem& problem);

  [[nodiscard]] Eigen::VectorXd start_for(double tau) const;

 private:
  const Problem* problem_;
  double total_weight_;
  Eigen::VectorXd middle_;
  Eigen::VectorXd shift_;       // The change of gamma that adds 1 to every fitted value.
  std::vector<double> spread_;  // Some residuals of the middle, sorted.
  double typical_ = 1;          // Their median size.
};

}  // namespace tauline::detail
