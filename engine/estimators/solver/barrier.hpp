#pragma once

#include <cstddef>

#include "estimators/aligned.hpp"

namespace tauline::detail {

/// The interior-point variables of every row, and the steps that touch them all.
///
/// A row's dual value, scaled to [0, 1], is `rise`, and `fall` is 1 - rise. Its residual is
/// `over` - `under`. At the optimum rise * under = fall * over = 0.
struct Barrier {
  /// How far a step may go, as a share of its direction.
  struct Reach {
    double dual;
    double primal;
  };

  Barrier(const AlignedVector& residuals, const AlignedVector& row_weights, double level,
          double slack);

  /// Sets `curvature` and `pull`, the weights and right side of the Newton system that aims at
  /// complementarity `target`, corrected by the last direction if `correct`.
  void linearise(double target, bool correct);
  /// Sets the direction, given the residuals' in `d_residual`.
  Reach aim();
  /// The weighted duality gap after a step.
  [[nodiscard]] double gap_after(Reach step) const;
  void advance(Reach step);

  const double* weight;
  double tau;
  AlignedVector rise, fall, under, over;
  AlignedVector d_rise, d_under, d_over, d_residual;
  AlignedVector curvature, pull;
};

}  // namespace tauline::detail
