// The linear learners, which take a subgradient step on the pinball loss after every record.
//
// Coefficients are read and written only once a tile. In between, the step at one record moves the
// prediction for a later one by the step times the inner product of its direction and the later
// record's inputs. All ensembles of a group share these effects.
// kernel.cpp includes this once for each instruction set, so it has no include guard.

#include <algorithm>
#include <array>

#include "estimators/forecaster/hyperparameters.hpp"
#include "estimators/forecaster/simd/products-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {

/// A table of learners, transposed so that each has a lane. Spare lanes copy the plain learner.
struct LearnerTable {
  struct Rates {
    PerLearner fixed, decaying;
  };

  consteval explicit LearnerTable(const std::array<hyperparameters::Learner, kLearners>& learners) {
    for (std::size_t k = 0; k < kLearnerLanes; ++k) {
      const hyperparameters::Learner& learner =
          learners[k < kLearners ? k : hyperparameters::kPlain];
      const auto copy = [k](hyperparameters::Rate from, Rates& to) {
        to.fixed[k] = from.fixed;
        to.decaying[k] = from.decaying;
      };
      copy(learner.intercept, intercept);
      copy(learner.slopes, slopes);
      copy(learner.features, features);
      from_centre[k] = learner.from_centre ? 1 : 0;
    }
  }

  Rates intercept, slopes, features;
  PerLearner from_centre;
};

inline constexpr LearnerTable kCentreTable(hyperparameters::kCentreLearners);
inline constexpr LearnerTable kLevelTable(hyperparameters::kLevelLearners);

/// The centre's averaged learner uses no features, so features can be built on its predictions.
HWY_INLINE void set_averaged_fit(const ForecasterState& state, Tile& tile) {
  RecordLanes fit = state.ensembles[0].intercept[hyperparameters::kAveraged];
  for (std::size_t j = 0; j < tile.predictors; ++j) {
    fit = mul_add(state.slopes[j][hyperparameters::kAveraged], tile.x[j], fit);
  }
  fit.store(tile.averaged_fit);
}

HWY_INLINE void set_slope_effects(Tile& tile) {
  inner_products(tile.directions, tile.x, tile.slope_effects.later);
}

/// Sets the group's learning rates, and how far a step at those rates moves each prediction.
HWY_INLINE void set_step_effects(const LearnerTable& table, const DecayingRates& rates,
                                 const Tile& tile, GroupWorkspace& group) {
  const auto current = [](const LearnerTable::Rates& rate, double decay) HWY_ATTR {
    return mul_add(rate.decaying, LearnerLanes(decay), rate.fixed);
  };
  const LearnerLanes intercept = current(table.intercept, rates.intercepts);
  const LearnerLanes slopes = current(table.slopes, rates.slopes);
  const LearnerLanes features = current(table.features, rates.intercepts);
  intercept.store(group.intercept_rates);
  slopes.store(group.slope_rates);
  features.store(group.feature_rates);

  inner_products(group.feature_directions, group.features.data(), group.feature_effects.later);
  HWY_FENCE;  // Broadcasting a lane from memory is faster than extracting it from a register.
  const StepEffects& by_slopes = tile.slope_effects;
  const StepEffects& by_features = group.feature_effects;
  TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i) {
    const LearnerLanes by_intercept = mul_add(intercept, tile.weights[i], 1e-30);
    const auto total = [&](double slope_effect, double feature_effect) HWY_ATTR {
      return mul_add(slopes, slope_effect, mul_add(features, feature_effect, by_intercept));
    };
    (1.0 / total(by_slopes.own[i], by_features.own[i])).store(group.inverse_own_effects[i]);
    TAULINE_UNROLL for (std::size_t m = i + 1; m < kTile; ++m) {
      total(by_slopes.later[i][m], by_features.later[i][m]).store(group.later_effects[i][m]);
    }
  }
}

/// Predicts every record from the coefficients that ensemble `e` had before the tile.
HWY_INLINE void predict(const ForecasterState& state, std::size_t e, const GroupWorkspace& group,
                        Tile& tile) {
  const Ensemble& ensemble = state.ensembles[e];
  evaluate(tile.ensembles[e].predictions, ensemble.intercept,
           Terms{state.slopes.data() + (e * tile.predictors), tile.x, tile.predictors},
           Terms{ensemble.feature_slopes.data(), group.features.data(), kFeatures},
           Terms{&kLevelTable.from_centre, &tile.ensembles[0].blend, e == 0 ? 0U : 1U});
}

/// For each record in turn, adds the earlier steps to its predictions and then finds its own step:
/// the subgradient times a scale, cut short where the prediction would pass y. Each step waits for
/// the one before, so `kCount` ensembles from `first` on are interleaved.
template <std::size_t kCount>
HWY_INLINE void take_steps(const ForecasterState& state, std::size_t first,
                           const GroupWorkspace& group, Tile& tile) {
  std::array<LearnerLanes, kCount> down;
  std::array<LearnerLanes, kCount> up;
  TAULINE_UNROLL for (std::size_t e = 0; e < kCount; ++e) {
    const Ensemble& ensemble = state.ensembles[first + e];
    const LearnerLanes size = (LearnerLanes(ensemble.scales) + tile.scale) * ensemble.tail_factor;
    down[e] = size * (ensemble.tau - 1);
    up[e] = size * ensemble.tau;
  }
  EnsembleWorkspace* const work = &tile.ensembles[first];
  std::array<std::array<LearnerLanes, kTile>, kCount> steps;
  TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i) {
    TAULINE_UNROLL for (std::size_t e = 0; e < kCount; ++e) {
      LearnerLanes prediction = work[e].predictions[i];
      TAULINE_UNROLL for (std::size_t before = 0; before < i; ++before) {
        prediction = mul_add(steps[e][before], group.later_effects[before][i], prediction);
      }
      steps[e][i] = clamp((tile.y[i] - prediction) * group.inverse_own_effects[i], down[e], up[e]);
      prediction.store(work[e].predictions[i]);
      steps[e][i].store(work[e].steps[i]);
    }
  }
}

/// Adds the tile's steps to the coefficients of ensemble `e`.
HWY_INLINE void apply_steps(ForecasterState& state, std::size_t e, Tile& tile) {
  const GroupWorkspace& group = e == 0 ? tile.centre : tile.levels;
  Ensemble& ensemble = state.ensembles[e];
  PerRecordAndLearner& steps = tile.ensembles[e].steps;
  for (std::size_t i = tile.count; i < kTile; ++i) LearnerLanes(0.0).store(steps[i]);
  add_steps(steps, Update{&ensemble.intercept, &tile.weights, 1, &group.intercept_rates},
            Update{state.slopes.data() + (e * tile.predictors), tile.directions.data(),
                   tile.predictors, &group.slope_rates},
            Update{ensemble.feature_slopes.data(), group.feature_directions.data(), kFeatures,
                   &group.feature_rates});
}

/// Polyak averaging: now and then, moves each averaged learner towards the plain one.
HWY_INLINE void update_averages(ForecasterState& state) {
  const std::uint64_t records = state.age - state.averaged_at;
  if (records <
      std::clamp<std::uint64_t>(state.age / 32, 16, hyperparameters::kMaxRecordsPerAverage))
    return;
  state.averaged_at = state.age;
  const double per_record = std::max(2 / static_cast<double>(state.age), 6e-6);
  const double gain = std::min(per_record * static_cast<double>(records), 1.0);
  const auto update = [gain](PerLearner& values) {
    values[hyperparameters::kAveraged] +=
        gain * (values[hyperparameters::kPlain] - values[hyperparameters::kAveraged]);
  };
  for (Ensemble& ensemble : state.ensembles) update(ensemble.intercept);
  for (PerLearner& slopes : state.slopes) update(slopes);
}

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
