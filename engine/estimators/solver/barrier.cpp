#include "estimators/solver/barrier.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "estimators/solver/barrier.cpp"
#include <hwy/foreach_target.h>

#include "estimators/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {
namespace {

// Leaves in each d_ array the part of the direction that does not depend on the coefficients.
void linearise_kernel(Barrier& b, double target, bool correct) {
  for (std::size_t i = 0; i < b.rise.size(); i += kLanes) {
    const Vector rise = load(&b.rise[i]);
    const Vector fall = load(&b.fall[i]);
    const Vector under = load(&b.under[i]);
    const Vector over = load(&b.over[i]);
    Vector aim_under = all(0);
    Vector aim_over = all(0);
    if (correct) {
      const Vector d_rise = load(&b.d_rise[i]);
      aim_under = hn::NegMulAdd(d_rise, load(&b.d_under[i]), all(target)) / rise;
      aim_over = hn::MulAdd(d_rise, load(&b.d_over[i]), all(target)) / fall;
    }
    const Vector softness = rise * fall / hn::MulAdd(over, rise, under * fall);
    const Vector d_rise = softness * ((over - under) + (aim_under - aim_over));
    const Vector weight = load(b.weight + i);
    store(d_rise, &b.d_rise[i]);
    store(aim_under - under, &b.d_under[i]);
    store(aim_over - over, &b.d_over[i]);
    store(weight * softness, &b.curvature[i]);
    store(weight * (d_rise + (all(b.tau) - fall)), &b.pull[i]);
  }
}

Barrier::Reach aim_kernel(Barrier& b) {
  Vector dual = all(0);  // The largest share of a variable that a whole step would use up.
  Vector primal = all(0);
  for (std::size_t i = 0; i < b.rise.size(); i += kLanes) {
    const Vector rise = load(&b.rise[i]);
    const Vector fall = load(&b.fall[i]);
    const Vector under = load(&b.under[i]);
    const Vector over = load(&b.over[i]);
    const Vector softness = rise * fall / hn::MulAdd(over, rise, under * fall);
    const Vector d_rise = hn::MulAdd(softness, load(&b.d_residual[i]), load(&b.d_rise[i]));
    const Vector per_both = d_rise / (rise * fall);
    const Vector of_rise = per_both * fall;
    const Vector of_fall = per_both * rise;
    const Vector d_under = hn::NegMulAdd(under, of_rise, load(&b.d_under[i]));
    const Vector d_over = hn::MulAdd(over, of_fall, load(&b.d_over[i]));
    store(d_rise, &b.d_rise[i]);
    store(d_under, &b.d_under[i]);
    store(d_over, &b.d_over[i]);
    dual = hn::Max(dual, hn::Max(hn::Neg(of_rise), of_fall));
    primal = hn::Max(primal, hn::Neg(hn::Min(d_under * over, d_over * under) / (under * over)));
  }
  constexpr double kCaution = 0.9995;
  return {kCaution / std::max(max_of(dual), kCaution),
          kCaution / std::max(max_of(primal), kCaution)};
}

double gap_kernel(const Barrier& b, Barrier::Reach step) {
  Vector gap = all(0);
  for (std::size_t i = 0; i < b.rise.size(); i += kLanes) {
    const Vector move = all(step.dual) * load(&b.d_rise[i]);
    const Vector under = hn::MulAdd(all(step.primal), load(&b.d_under[i]), load(&b.under[i]));
    const Vector over = hn::MulAdd(all(step.primal), load(&b.d_over[i]), load(&b.over[i]));
    const Vector slack = ((load(&b.rise[i]) + move) * under) + ((load(&b.fall[i]) - move) * over);
    gap = hn::MulAdd(load(b.weight + i), slack, gap);
  }
  return sum_of(gap);
}

void advance_kernel(Barrier& b, Barrier::Reach step) {
  for (std::size_t i = 0; i < b.rise.size(); i += kLanes) {
    const Vector move = all(step.dual) * load(&b.d_rise[i]);
    store(load(&b.rise[i]) + move, &b.rise[i]);
    store(load(&b.fall[i]) - move, &b.fall[i]);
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
HWY_EXPORT(aim_kernel);
HWY_EXPORT(gap_kernel);
HWY_EXPORT(advance_kernel);

Barrier::Barrier(const AlignedVector& residuals, const AlignedVector& row_weights, double level,
                 double slack)
    : weight(row_weights.data()),
      tau(level),
      rise(residuals.size(), 1 - tau),
      fall(residuals.size(), tau),
      under(residuals.size()),
      over(residuals.size()),
      d_rise(residuals.size(), 0),
      d_under(residuals.size(), 0),
      d_over(residuals.size(), 0),
      d_residual(residuals.size()),
      curvature(residuals.size()),
      pull(residuals.size()) {
  for (std::size_t i = 0; i < residuals.size(); ++i) {
    over[i] = std::max(residuals[i], 0.0) + slack;
    under[i] = std::max(-residuals[i], 0.0) + slack;
  }
}

void Barrier::linearise(double target, bool correct) {
  HWY_DYNAMIC_DISPATCH(linearise_kernel)(*this, target, correct);
}

Barrier::Reach Barrier::aim() { return HWY_DYNAMIC_DISPATCH(aim_kernel)(*this); }

double Barrier::gap_after(Reach step) const {
  return HWY_DYNAMIC_DISPATCH(gap_kernel)(*this, step);
}

void Barrier::advance(Reach step) { HWY_DYNAMIC_DISPATCH(advance_kernel)(*this, step); }

}  // namespace tauline::detail
#endif
