// kernels.cpp includes this once for each instruction set, so it has no include guard.
// NOLINTBEGIN(misc-definitions-in-headers, misc-anonymous-namespace-in-header)

#include "estimators/solver/barrier.hpp"
#include "estimators/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {
namespace {

// Leaves in each d_ array the part of the direction that does not depend on the coefficients.
void linearise_kernel(Barrier& b, double target, bool correct) {
  for (std::size_t i = 0; i < b.dual.size(); i += kLanes) {
    const Vector dual = load(&b.dual[i]);
    const Vector dual_slack = load(&b.dual_slack[i]);
    const Vector under = load(&b.under[i]);
    const Vector over = load(&b.over[i]);
    Vector target_under = all(0);
    Vector target_over = all(0);
    if (correct) {
      const Vector d_dual = load(&b.d_dual[i]);
      target_under = hn::NegMulAdd(d_dual, load(&b.d_under[i]), all(target)) / dual;
      target_over = hn::MulAdd(d_dual, load(&b.d_over[i]), all(target)) / dual_slack;
    }
    const Vector scaling = dual * dual_slack / hn::MulAdd(over, dual, under * dual_slack);
    const Vector d_dual = scaling * ((over - under) + (target_under - target_over));
    const Vector weight = load(b.weight + i);
    store(d_dual, &b.d_dual[i]);
    store(target_under - under, &b.d_under[i]);
    store(target_over - over, &b.d_over[i]);
    store(weight * scaling, &b.curvature[i]);
    store(weight * (d_dual + (all(b.tau) - dual_slack)), &b.right_side[i]);
  }
}

Barrier::StepLengths direction_kernel(Barrier& b) {
  // The largest share of a variable that a whole step would use up.
  Vector dual_share = all(0);
  Vector primal_share = all(0);
  for (std::size_t i = 0; i < b.dual.size(); i += kLanes) {
    const Vector dual = load(&b.dual[i]);
    const Vector dual_slack = load(&b.dual_slack[i]);
    const Vector under = load(&b.under[i]);
    const Vector over = load(&b.over[i]);
    const Vector scaling = dual * dual_slack / hn::MulAdd(over, dual, under * dual_slack);
    const Vector d_dual = hn::MulAdd(scaling, load(&b.d_residual[i]), load(&b.d_dual[i]));
    const Vector per_both = d_dual / (dual * dual_slack);
    const Vector relative_to_dual = per_both * dual_slack;
    const Vector relative_to_slack = per_both * dual;
    const Vector d_under = hn::NegMulAdd(under, relative_to_dual, load(&b.d_under[i]));
    const Vector d_over = hn::MulAdd(over, relative_to_slack, load(&b.d_over[i]));
    store(d_dual, &b.d_dual[i]);
    store(d_under, &b.d_under[i]);
    store(d_over, &b.d_over[i]);
    dual_share = hn::Max(dual_share, hn::Max(hn::Neg(relative_to_dual), relative_to_slack));
    primal_share =
        hn::Max(primal_share, hn::Neg(hn::Min(d_under * over, d_over * under) / (under * over)));
  }
  constexpr double kFractionToBoundary = 0.9995;
  return {kFractionToBoundary / std::max(max_of(dual_share), kFractionToBoundary),
          kFractionToBoundary / std::max(max_of(primal_share), kFractionToBoundary)};
}

double gap_kernel(const Barrier& b, Barrier::StepLengths step) {
  Vector gap = all(0);
  for (std::size_t i = 0; i < b.dual.size(); i += kLanes) {
    const Vector move = all(step.dual) * load(&b.d_dual[i]);
    const Vector under = hn::MulAdd(all(step.primal), load(&b.d_under[i]), load(&b.under[i]));
    const Vector over = hn::MulAdd(all(step.primal), load(&b.d_over[i]), load(&b.over[i]));
    const Vector slack =
        ((load(&b.dual[i]) + move) * under) + ((load(&b.dual_slack[i]) - move) * over);
    gap = hn::MulAdd(load(b.weight + i), slack, gap);
  }
  return sum_of(gap);
}

void advance_kernel(Barrier& b, Barrier::StepLengths step) {
  for (std::size_t i = 0; i < b.dual.size(); i += kLanes) {
    const Vector move = all(step.dual) * load(&b.d_dual[i]);
    store(load(&b.dual[i]) + move, &b.dual[i]);
    store(load(&b.dual_slack[i]) - move, &b.dual_slack[i]);
    store(hn::MulAdd(all(step.primal), load(&b.d_under[i]), load(&b.under[i])), &b.under[i]);
    store(hn::MulAdd(all(step.primal), load(&b.d_over[i]), load(&b.over[i])), &b.over[i]);
  }
}

}  // namespace
}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauline::detail {

HWY_EXPORT(linearise_kernel);
HWY_EXPORT(direction_kernel);
HWY_EXPORT(gap_kernel);
HWY_EXPORT(advance_kernel);

Barrier::Barrier(const AlignedVector& residuals, const AlignedVector& row_weights, double level,
                 double slack)
    : weight(row_weights.data()),
      tau(level),
      dual(residuals.size(), 1 - tau),
      dual_slack(residuals.size(), tau),
      under(residuals.size()),
      over(residuals.size()),
      d_dual(residuals.size(), 0),
      d_under(residuals.size(), 0),
      d_over(residuals.size(), 0),
      d_residual(residuals.size()),
      curvature(residuals.size()),
      right_side(residuals.size()) {
  for (std::size_t i = 0; i < residuals.size(); ++i) {
    over[i] = std::max(residuals[i], 0.0) + slack;
    under[i] = std::max(-residuals[i], 0.0) + slack;
  }
}

void Barrier::linearise(double target, bool correct) {
  HWY_DYNAMIC_DISPATCH(linearise_kernel)(*this, target, correct);
}

Barrier::StepLengths Barrier::set_direction() {
  return HWY_DYNAMIC_DISPATCH(direction_kernel)(*this);
}

double Barrier::gap_after(StepLengths step) const {
  return HWY_DYNAMIC_DISPATCH(gap_kernel)(*this, step);
}

void Barrier::advance(StepLengths step) { HWY_DYNAMIC_DISPATCH(advance_kernel)(*this, step); }

}  // namespace tauline::detail
#endif
// NOLINTEND(misc-definitions-in-headers, misc-anonymous-namespace-in-header)
