#include "estimators/learning.hpp"

#include <cmath>
#include <utility>

#include "estimators/recipe.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "estimators/learning.cpp"
#include <hwy/foreach_target.h>

#include "estimators/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {
namespace {

/// Brings the learners to the end of a tile.
class Teacher {
 public:
  Teacher(Learners& learners, Tile& tile)
      : state_(&learners),
        tile_(&tile),
        records_(static_cast<double>(tile.count)),
        scale_(learners.ensembles[0].scale) {
    first_of(tile.weights, tile.count).store_in(tile.weights);
    first_of(1.0, tile.count).store_in(present_);
  }

  HWY_INLINE void teach() {
    adjust_reach();
    // Loops of like work let the processor overlap one ensemble's waits with the next one's.
    const std::span<Ensemble> ensembles = state_->ensembles;
    for (std::size_t e = 0; e < ensembles.size(); ++e) judge(ensembles[e], tile_->ensembles[e]);
    for (Ensemble& ensemble : ensembles) reblend(ensemble);
    for (std::size_t e = 0; e < ensembles.size(); ++e) {
      step(e, e == 0 ? tile_->centre : tile_->level);
      if (e > 0) count_debt(ensembles[e], tile_->ensembles[e].forecasts);
    }
    remember();
    notice_ties();
    feed_preconditioner();
    state_->mean_weight = tile_->mean_weights.lane[tile_->count - 1];
    state_->age += tile_->count;
    average();
    if (state_->age >= state_->next_refresh) refresh(*state_);
  }

 private:
  /// How far a mean moves towards that of the tile, if each record would move it by `rate`.
  [[nodiscard]] HWY_INLINE double gain(double rate) const {
    return std::min(records_ * rate / (1 + (0.5 * (records_ - 1) * rate)), 0.9);
  }

  HWY_INLINE void adjust_reach() {
    if (!tile_->clipped && Lanes(tile_->leverages).first_above(recipe::kNearReach) == kTile) return;
    const double intercept = state_->ensembles[0].intercept.lane[recipe::kAveraged];
    for (std::size_t i = 0; i < tile_->count; ++i) {
      const double surprise = tile_->y.lane[i] - tile_->ensembles[0].blends.lane[i];
      const double leverage = tile_->leverages.lane[i];
      if (leverage <= recipe::kNearReach) {
        if (std::abs(surprise) > recipe::kSpike * scale_) state_->reach = recipe::kNearReach;
        continue;
      }
      const double trust = tile_->trust.lane[i];
      const double tilt = (tile_->steady.lane[i] - intercept) / trust;
      const double near = std::sqrt(recipe::kNearReach / leverage);
      const double miss_if_trusted = std::abs(surprise - (tilt * (1 - trust)));
      const double miss_if_wary = std::abs(surprise - (tilt * (near - trust)));
      if (2 * miss_if_trusted < miss_if_wary) {
        const double proven = std::max(recipe::kFarReach, recipe::kReachBeyondProof * leverage);
        state_->reach = std::max(state_->reach, std::min(proven, state_->reach * 8));
      }
    }
  }

  HWY_INLINE void step(std::size_t e, const TeamWorking& team) {
    Ensemble& ensemble = state_->ensembles[e];
    EnsembleWorking& working = tile_->ensembles[e];
    for (std::size_t i = tile_->count; i < kTile; ++i) Lanes(0.0).store_in(working.steps[i]);
    const std::size_t size = tile_->size;
    PerLearner* const slopes = state_->slopes.data() + (e * size);
    const PerRecord* const directions = tile_->directions.data();
    for (std::size_t k = 0; k < kLearners; k += kLanes) {
      std::array<Vector, kTile> steps;
      TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i) steps[i] =
          load(&working.steps[i].lane[k]);
      const auto move = [&steps, k](PerLearner& values, const PerRecord& along, Vector rate)
                            HWY_ATTR {
                              Vector sum = steps[0] * all(along.lane[0]);
                              TAULINE_UNROLL for (std::size_t i = 1; i < kTile; ++i) sum =
                                  hn::MulAdd(steps[i], all(along.lane[i]), sum);
                              store(hn::MulAdd(sum, rate, load(&values.lane[k])), &values.lane[k]);
                            };
      move(ensemble.intercept, tile_->weights, load(&team.intercept_rates.lane[k]));
      const Vector rate = load(&team.slope_rates.lane[k]);
      for (std::size_t j = 0; j < size; ++j) move(slopes[j], directions[j], rate);
      TAULINE_UNROLL for (std::size_t s = 0; s < kSignals; ++s) {
        move(ensemble.signal_slopes[s], team.signal_directions[s],
             load(&team.signal_rates.lane[k]));
      }
    }
  }

  /// Updates each learner's scale and loss.
  HWY_INLINE void judge(Ensemble& ensemble, const EnsembleWorking& working) {
    const double tau = ensemble.tau;
    // 4 rarity^2 tau is 1 / (1 - tau): each side is clipped by how many outliers it can bear.
    const Lanes limit = Lanes(ensemble.scales) * (recipe::kScaleClip * tile_->stretch * 4 *
                                                  ensemble.rarity * ensemble.rarity);
    const Lanes below = limit * (tau - 1);
    const Lanes above = limit * tau;
    const double bound = recipe::kLossClip * ensemble.scale;
    clip(Lanes(tile_->y) - working.blends, bound).store_in(misses_);
    HWY_FENCE;
    Lanes distance = 0.0;
    Lanes loss = 0.0;
    TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i) {
      const Lanes guess = working.guesses[i];
      distance =
          mul_add(abs(clamp(tile_->y.lane[i] - guess, below, above)), present_.lane[i], distance);
      // The pinball loss, less a part that is the same for every learner.
      const Lanes apart = clip(guess - working.blends.lane[i], bound);
      loss =
          mul_add(mul_add(apart, -tau, max(apart, misses_.lane[i])), tile_->weights.lane[i], loss);
    }
    const Lanes scales =
        clamp(mul_add((distance * per_record_) - ensemble.scales, scale_gain_, ensemble.scales),
              recipe::kLeastScale, recipe::kFarthest);
    scales.store_in(ensemble.scales);
    mul_add(loss, 1 / ensemble.scale, ensemble.losses).store_in(ensemble.losses);
  }

  /// Exponential weights on the discounted losses.
  HWY_INLINE void reblend(Ensemble& ensemble) const {
    const Lanes losses = ensemble.losses;
    const Lanes behind = min(losses - losses.least(), recipe::kMostBehind);
    (behind * (1 - (records_ / (recipe::kBlendMemory * ensemble.rarity))))
        .store_in(ensemble.losses);
    // (1 - x / 64)^64 is near enough to exp(-x).
    Lanes shares = max(1.0 - (behind * (recipe::kBlendEagerness * ensemble.rarity / 64)), 0.5);
    TAULINE_UNROLL for (int squaring = 0; squaring < 6; ++squaring) shares = shares * shares;
    const double per_total = 1 / shares.sum();
    (shares * per_total).store_in(ensemble.shares);
    ensemble.scale = (shares * ensemble.scales).sum() * per_total;
  }

  HWY_INLINE void count_debt(Ensemble& ensemble, const Lanes& forecasts) const {
    // A tie counts for whichever side is short.
    const Lanes owed = if_less(forecasts, tile_->raw_y, ensemble.tau,
                               if_less(tile_->raw_y, forecasts, ensemble.tau - 1, 0.0));
    ensemble.debt += (owed * tile_->weights).sum();
  }

  HWY_INLINE void remember() {
    std::array<Lanes, kLearners> squares;
    TAULINE_UNROLL for (std::size_t s = 0; s < kSignals; ++s) {
      squares[s] = Lanes(tile_->centre.signals[s]) * present_ * tile_->centre.signals[s];
      squares[kSignals + s] = Lanes(tile_->level.signals[s]) * present_ * tile_->level.signals[s];
    }
    mul_add((Lanes::sums_of(squares) * per_record_) - state_->signal_squares,
            gain(state_->pace.signals), state_->signal_squares)
        .store_in(state_->signal_squares);

    RecentPast& past = state_->past;
    const std::size_t last = tile_->count - 1;
    const double surprise = tile_->surprises.lane[last];
    const bool in_run = last == 0 && past.run * surprise > 0;
    past.run = tile_->clipped ? (in_run ? past.run : 0) + std::copysign(1.0, surprise) : 0;
    past.surprise = surprise;
    past.y = tile_->ensembles[0].blends.lane[last] + surprise;
    past.error_before = tile_->errors_before.lane[last];
    past.error = clip(past.y - tile_->steady.lane[last], 2 * recipe::kSignalClip * scale_);
    const auto moved = [last](const PerRecord& means, double rate, double value) {
      return means.lane[last] + (rate * (value - means.lane[last]));
    };
    past.mean_error = moved(tile_->mean_errors, recipe::kMeanErrorRate, past.error);
    past.volatility = moved(tile_->volatilities, recipe::kVolatilityRate, std::abs(surprise));
    past.slow_volatility =
        moved(tile_->slow_volatilities, recipe::kSlowVolatilityRate, std::abs(surprise));
  }

  HWY_INLINE void notice_ties() {
    RecentPast& past = state_->past;
    const Lanes y = tile_->raw_y;
    const Lanes changes = abs(y - y.delayed(past.raw_y));
    const double least = recipe::kCalm * scale_ * state_->unit;
    past.raw_y = tile_->raw_y.lane[tile_->count - 1];
    if (if_less(least, changes, 0.0, 1.0).first_above(0) >= tile_->count) {
      past.calm = 0;
      return;
    }
    PerRecord each;
    changes.store_in(each);
    for (std::size_t i = 0; i < tile_->count; ++i) {
      past.calm = each.lane[i] > least ? 0 : past.calm + (each.lane[i] > 0 ? 1 : 0);
      if (each.lane[i] == 0) past.repeated_y = tile_->raw_y.lane[i];
    }
  }

  HWY_INLINE void feed_preconditioner() {
    // One tile in four is enough for ordinary rows. The golden ratio keeps the choice out of step
    // with any season in the data.
    double ordinary = ((state_->age / kTile) * 0x9e3779b97f4a7c15) >> 62U == 0 ? 4 : 0;
    if (state_->age <= 32 * (tile_->size + 1)) ordinary = 1;
    const Lanes leverages = tile_->leverages;
    if (ordinary == 0 && leverages.first_above(recipe::kFullStep) >= tile_->count) return;
    const Lanes far = recipe::kFullWeight / max(leverages, recipe::kFullWeight);
    const Lanes weights = if_less(recipe::kFullStep, leverages, far, ordinary) * present_;

    Preconditioner& preconditioner = state_->preconditioner;
    preconditioner.weight += weights.sum();
    const PerRecord* const x = tile_->centred.data();
    const std::size_t size = tile_->size;
    double* products = preconditioner.products.data();
    std::array<Lanes, kLearners> terms;
    std::size_t filled = 0;
    const auto add_terms = [&]() HWY_ATTR {
      (Lanes::at(products) + Lanes::sums_of(terms)).store_at(products);
      products += std::exchange(filled, 0);
    };
    for (std::size_t j = 0; j < size; ++j) {
      const Lanes weighted = weights * x[j];
      preconditioner.sums[j] += weighted.sum();
      for (std::size_t k = 0; k <= j; ++k) {
        terms[filled++] = weighted * x[k];
        if (filled == terms.size()) add_terms();
      }
    }
    for (std::size_t k = filled; k < terms.size(); ++k) terms[k] = 0.0;
    if (filled > 0) add_terms();
  }

  HWY_INLINE void average() {
    const std::uint64_t records = state_->age - state_->averaged_at;
    if (records < std::clamp<std::uint64_t>(state_->age / 32, 16, recipe::kMostRecordsPerAverage))
      return;
    state_->averaged_at = state_->age;
    const double per_record = std::max(2 / static_cast<double>(state_->age), 6e-6);
    const double share = std::min(per_record * static_cast<double>(records), 1.0);
    const auto move = [share](PerLearner& values) {
      values.lane[recipe::kAveraged] += share * (values.lane[0] - values.lane[recipe::kAveraged]);
    };
    for (Ensemble& ensemble : state_->ensembles) move(ensemble.intercept);
    for (PerLearner& slopes : state_->slopes) move(slopes);
  }

  PerRecord present_;  // 1 for each record of the tile.
  PerRecord misses_;
  Learners* state_;
  Tile* tile_;
  double records_;
  double scale_;  // The centre's, as it was for the forecasts.
  double per_record_ = 1 / records_;
  double scale_gain_ = gain(state_->pace.scales);
};

HWY_NOINLINE void make(Tile& tile, const Rows& rows, std::size_t first) { tile.make(rows, first); }

std::size_t learn_kernel(Learners& learners, const Rows& rows, Remainder remainder,
                         double* forecasts, double* importances) {
  Tile& tile = Tile::of(learners);
  const std::size_t levels = learners.ensembles.size() - 1;
  std::size_t done = 0;
  for (; done < rows.size() && !is_lost(learners); done += tile.count) {
    make(tile, rows, done);
    PerRecord importance;
    tile.importances().store_in(importance);
    const auto write = [&](std::size_t count) {
      std::copy_n(importance.lane.begin(), count, importances + done);
      for (std::size_t l = 0; l < levels; ++l) {
        const PerRecord& level = tile.ensembles[l + 1].forecasts;
        TAULINE_UNROLL for (std::size_t i = 0; i < count; ++i)
            forecasts[((done + i) * levels) + l] = level.lane[i];
      }
    };
    tile.count == kTile ? write(kTile) : write(tile.count);
    if (!tile.finished && remainder == Remainder::kLeave) break;
    Teacher(learners, tile).teach();
  }
  return done;
}

void forecast_kernel(const Learners& learners, const Rows& rows, double* forecasts) {
  Tile& tile = Tile::of(learners);
  make(tile, rows, 0);
  for (const EnsembleWorking& level : std::span(tile.ensembles).subspan(1)) {
    *forecasts++ = level.forecasts.lane[rows.size() - 1];
  }
}

}  // namespace
}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauline::detail {

HWY_EXPORT(learn_kernel);
HWY_EXPORT(forecast_kernel);

std::size_t learn(Learners& learners, const Rows& rows, Remainder remainder, double* forecasts,
                  double* importances) {
  return HWY_DYNAMIC_DISPATCH(learn_kernel)(learners, rows, remainder, forecasts, importances);
}

void forecast(const Learners& learners, const Rows& rows, double* forecasts) {
  HWY_DYNAMIC_DISPATCH(forecast_kernel)(learners, rows, forecasts);
}

}  // namespace tauline::detail
#endif
