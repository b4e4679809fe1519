#pragma once

#include <cstddef>

#include "estimators/aligned.hpp"

namespace tauline::detail {

/// The interior-point variables of every row, and the steps that touch them all.
///
/// A row's dual value, scaled to [0, 1], is `dual`, and `dual_slack` is 1 - dual. Its residual is
/// `over` - `under`. At the optimum dual * under = dual_slack * over = 0. The d_ arrays hold the
/// Newton direction.
struct Barrier {
  /// How far a step may go, as a share of its direction.
  struct StepLengths {
    double dual;
    double primal;
  };

  Barrier(const AlignedVector& residuals, const AlignedVector& row_weights, double level,
          double slack);

  /// Sets `curvature` and `right_side`, the weights and right side of the Newton system that aims
  /// at complementarity `target`, corrected by the last direction if `correct`.
  void linearise(double target, bool correct);
  /// Sets the direction, given the residuals' in `d_residual`.
  StepLengths set_direction();
  /// The weighted duality gap after a step.
  [[nodiscard]] double gap_after(StepLengths step) const;
  void advance(StepLengths step);

  const double* weight;
  double tau;
  AlignedVector dual, dual_slack, under, over;
  AlignedVector d_dual, d_under, d_over, d_residual;
  AlignedVector curvature, right_side;
};

}  // namespace tauline::detail
