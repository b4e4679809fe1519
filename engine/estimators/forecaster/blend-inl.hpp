// The blend of an ensemble's learners, by exponential weights on their recent losses.
// kernel.cpp includes this once for each instruction set, so it has no include guard.

#include <algorithm>
#include <array>

#include "estimators/forecaster/hyperparameters.hpp"
#include "estimators/forecaster/simd/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {

HWY_INLINE void blend(const Ensemble& ensemble, EnsembleWorkspace& work) {
  const LearnerLanes weights = ensemble.blend_weights;
  std::array<LearnerLanes, kTile> weighted;
  TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i) weighted[i] =
      work.predictions[i] * weights;
  RecordLanes::sums_of(weighted).store(work.blend);
}

/// Updates each learner's scale and loss. `scale_gain` is the tile's gain for the scales.
HWY_INLINE void score_learners(Ensemble& ensemble, const EnsembleWorkspace& work, const Tile& tile,
                               double scale_gain) {
  const double tau = ensemble.tau;
  // A residual is clipped at scale / (1 - tau) above and scale / tau below, times a constant, as
  // the level withstands a share 1 - tau of outliers above and tau below.
  const double limit =
      hyperparameters::kScaleClip * 4 * ensemble.tail_factor * ensemble.tail_factor;
  const LearnerLanes scales = LearnerLanes(ensemble.scales) * tile.clip_factor;
  const LearnerLanes below = scales * -std::min(limit * (1 - tau), tile.max_scale_clip);
  const LearnerLanes above = scales * std::min(limit * tau, tile.max_scale_clip);
  const double loss_limit = hyperparameters::kLossClip * ensemble.scale;
  PerRecord blend_errors;
  clip(RecordLanes(tile.y) - work.blend, loss_limit).store(blend_errors);
  HWY_FENCE;  // Broadcasting a lane from memory is faster than extracting it from a register.

  LearnerLanes distance = 0.0;
  LearnerLanes loss = 0.0;
  TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i) {
    const LearnerLanes prediction = work.predictions[i];
    distance = mul_add(abs(clamp(tile.y[i] - prediction, below, above)), tile.present[i], distance);
    // The pinball loss, less a term that is the same for every learner.
    const LearnerLanes offset = clip(prediction - work.blend[i], loss_limit);
    loss = mul_add(mul_add(offset, -tau, max(offset, blend_errors[i])), tile.weights[i], loss);
  }
  const LearnerLanes mean_distance = distance * (1 / static_cast<double>(tile.count));
  clamp(mul_add(mean_distance - ensemble.scales, scale_gain, ensemble.scales),
        hyperparameters::kMinScale, hyperparameters::kMaxMagnitude)
      .store(ensemble.scales);
  mul_add(loss, 1 / ensemble.scale, ensemble.losses).store(ensemble.losses);
}

/// Sets the weights from the losses, and then discounts the losses.
HWY_INLINE void update_blend_weights(Ensemble& ensemble, const Tile& tile) {
  const LearnerLanes losses = ensemble.losses;
  const LearnerLanes excess = min(losses - losses.least(), hyperparameters::kMaxExcessLoss);
  const double memory = hyperparameters::kBlendMemory * ensemble.tail_factor;
  (excess * (1 - (static_cast<double>(tile.count) / memory))).store(ensemble.losses);
  // (1 - x / 64)^64 approximates exp(-x).
  LearnerLanes weights =
      max(1.0 - (excess * (hyperparameters::kBlendRate * ensemble.tail_factor / 64)), 0.5);
  TAULINE_UNROLL for (int squaring = 0; squaring < 6; ++squaring) weights = weights * weights;
  if constexpr (kLearners < kLearnerLanes) weights = weights.first(kLearners);
  const double per_total = 1 / weights.sum();
  (weights * per_total).store(ensemble.blend_weights);
  ensemble.scale = (weights * ensemble.scales).sum() * per_total;
}

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
