#include "estimators/learning.hpp"

#include <cmath>
#include <vector>

#include "estimators/aligned.hpp"
#include "estimators/recipe.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "estimators/learning.cpp"
#include <hwy/foreach_target.h>

#include "estimators/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {
namespace {

static_assert(2 * kSignals == kLearners, "the signals of both teams share one vector");

/// Records are whitened this many at a time, one in each lane; none depends on another.
constexpr std::size_t kTile = kWidth;

/// Room for the records in hand, kept between calls.
struct Scratch {
  AlignedVector tile;
  std::vector<PerLearner> guesses;
  std::vector<double> blends;
};

/// One record's forecast, with the working that learning it needs.
class Forecast {
 public:
  explicit Forecast(const Learners& learners)
      : state(&learners),
        size(learners.preconditioner.size()),
        levels(learners.ensembles.size() - 1),
        columns(static_cast<double>(size + 1)) {
    thread_local Scratch scratch;
    scratch.tile.resize(((2 * size) + 1) * kTile);
    scratch.guesses.resize(levels + 1);
    scratch.blends.resize(levels + 1);
    tile_ = scratch.tile.data();
    guesses = scratch.guesses.data();
    blends = scratch.blends.data();
  }

  HWY_INLINE void make(const Rows& rows, std::size_t row) {
    if (row >= tile_end_) whiten(rows, row);
    centred_ = tile_ + (row - tile_start_);
    leverage = centred_[2 * size * kTile];
    trust = 1;
    if (leverage > state->reach) [[unlikely]] {
      trust = std::sqrt(state->reach / leverage);
    }
    guess_centre();
    for (std::size_t e = 1; e <= levels; ++e) {
      blend(e, mul_add(recipe::kFromCentre, blends[0], line(e)), kSignals);
    }
  }

  /// Call when the preconditioner has changed.
  void forget_tile() { tile_end_ = 0; }

  /// A predictor, from the centre and in units.
  [[nodiscard]] HWY_INLINE double centred(std::size_t j) const { return centred_[j * kTile]; }
  /// An element of the centred predictors times their inverse covariance.
  [[nodiscard]] HWY_INLINE double direction(std::size_t j) const { return centred(size + j); }

  HWY_INLINE void write(double* HWY_RESTRICT out) const {
    // Each level gives way to the one nearer the median. Sorting instead would let levels trade
    // places, and each debt would then steer another level's coverage.
    const auto calibrated = [this](std::size_t level) {
      const Ensemble& ensemble = state->ensembles[level + 1];
      // Among ties a level's own scale shrinks to nothing, while the centre's still moves it.
      const double scale = std::max(ensemble.scale, state->ensembles[0].scale);
      const double offset = ensemble.debt * state->pace.debt * scale * ensemble.rarity;
      const double value = saturate(((blends[level + 1] + offset) * state->unit) + state->origin);
      const double repeated = state->past.repeated_y;
      return std::abs(value - repeated) < recipe::kTie * state->unit ? repeated : value;
    };
    out[state->middle] = calibrated(state->middle);
    for (std::size_t l = state->middle; l-- > 0;) out[l] = std::min(calibrated(l), out[l + 1]);
    for (std::size_t l = state->middle + 1; l < levels; ++l) {
      out[l] = std::max(calibrated(l), out[l - 1]);
    }
  }

  const Learners* state;
  std::size_t size;
  std::size_t levels;
  double columns;
  PerLearner* HWY_RESTRICT guesses = nullptr;
  double* HWY_RESTRICT blends = nullptr;
  double leverage = 0;  // For each column, so about 1 on average.
  double trust = 1;     // The share of the slopes that applies this far out.
  double steady = 0;
  PerLearner signals;

 private:
  HWY_NOINLINE void whiten(const Rows& rows, std::size_t first_row) {
    tile_start_ = first_row;
    tile_end_ = std::min(first_row + kTile, rows.size());
    const Preconditioner& preconditioner = state->preconditioner;
    for (std::size_t row = tile_start_; row < tile_end_; row += kLanes) {
      double* const lanes = tile_ + (row - tile_start_);
      const std::size_t count = std::min(kLanes, tile_end_ - row);
      for (std::size_t j = 0; j < size; ++j) {
        const Vector x = gather(&rows.x(row, j), rows.row_stride(), count);
        const Vector offset =
            clamp(x - all(preconditioner.centre[j]), all(-kLargest), all(kLargest));
        store(clamp(offset * all(preconditioner.per_unit[j]), all(-recipe::kFarthest),
                    all(recipe::kFarthest)),
              lanes + (j * kTile));
      }
      // The inverse is symmetric and padded, so it can be read several columns at a time.
      constexpr std::size_t kAtOnce = 4;
      Vector square = all(0);
      for (std::size_t first = 0; first < size; first += kAtOnce) {
        std::array<Vector, kAtOnce> sums = {all(0), all(0), all(0), all(0)};
        for (std::size_t j = 0; j < size; ++j) {
          const double* const inverse = &preconditioner.inverse[(j * size) + first];
          for (std::size_t k = 0; k < kAtOnce; ++k) {
            sums[k] = hn::MulAdd(all(inverse[k]), load(lanes + (j * kTile)), sums[k]);
          }
        }
#pragma GCC unroll 4
        for (std::size_t k = 0; k < kAtOnce; ++k) {
          if (first + k >= size) break;
          store(sums[k], lanes + ((size + first + k) * kTile));
          square = hn::MulAdd(sums[k], load(lanes + ((first + k) * kTile)), square);
        }
      }
      store(hn::Max(square, all(0)) / all(columns), lanes + (2 * size * kTile));
    }
  }

  [[nodiscard]] HWY_INLINE Lanes line(std::size_t e) const {
    const PerLearner* const slopes = state->slopes.data() + (e * size);
    Lanes even = 0.0;
    Lanes odd = 0.0;
    for (std::size_t j = 1; j < size; j += 2) {
      even = mul_add(slopes[j - 1], centred(j - 1), even);
      odd = mul_add(slopes[j], centred(j), odd);
    }
    if (size % 2 == 1) even = mul_add(slopes[size - 1], centred(size - 1), even);
    return mul_add(even + odd, trust, state->ensembles[e].intercept);
  }

  HWY_INLINE void blend(std::size_t e, Lanes guess, std::size_t first_signal) {
    const Ensemble& ensemble = state->ensembles[e];
    for (std::size_t s = 0; s < kSignals; ++s) {
      guess = mul_add(ensemble.signal_slopes[s], signals.lane[first_signal + s], guess);
    }
    guess.store_in(guesses[e]);
    blends[e] = (guess * ensemble.shares).sum();
  }

  HWY_INLINE void guess_centre() {
    const RecentPast& past = state->past;
    const double limit = recipe::kSignalClip * state->ensembles[0].scale;
    const Lanes guess = line(0);
    guess.store_in(guesses[0]);
    steady = guesses[0].lane[recipe::kAveraged];
    // The differences leave the signals of a team roughly uncorrelated.
    signals.lane[0] = past.error - (0.7 * past.mean_error);
    signals.lane[1] = past.error - past.error_before;
    signals.lane[2] = past.mean_error;
    signals.lane[3] = clip(past.y - past.error - steady, limit);
    blend(0, guess, 0);
    signals.lane[4] = past.volatility - (0.7 * past.slow_volatility);
    signals.lane[5] = past.slow_volatility;
    signals.lane[6] = past.surprise;
    signals.lane[7] = clip(blends[0] - steady, limit);
  }

  double* tile_ = nullptr;  // The centred predictors, the directions, then the leverages.
  const double* centred_ = nullptr;
  std::size_t tile_start_ = 0;
  std::size_t tile_end_ = 0;
};

/// Learns records one at a time.
class Teacher {
 public:
  explicit Teacher(Learners& learners) : state_(&learners), now_(learners) {}

  HWY_INLINE void teach(const Rows& rows, std::size_t row, double* forecasts, double& importance) {
    now_.make(rows, row);
    now_.write(forecasts);
    importance = 1;
    if (rows.weight(row) == 0) return;
    if (!state_->preconditioner.unsettled.empty() && settle_units(*state_, rows, row)) {
      remake(rows, row);
    }
    const double y = rows.y()[row];
    y_ = clip((y - state_->origin) * per_unit_, recipe::kFarthest);
    weight_ = relative_weight(rows.weight(row));
    stretch_ = 1;
    if (std::abs(state_->past.run) > 1) [[unlikely]] {
      stretch_ = std::exp2(std::abs(state_->past.run) - 1);
    }
    importance = squared_importance();
    adjust_reach();
    step_all();
    for (std::size_t l = 0; l < now_.levels; ++l) {
      Ensemble& ensemble = state_->ensembles[l + 1];
      // A tie counts for whichever side is short.
      const double above = is_positive(y - forecasts[l]);
      const double below = is_positive(forecasts[l] - y);
      ensemble.debt += weight_ * ((above * ensemble.tau) - (below * (1 - ensemble.tau)));
    }
    remember(y);
    feed_preconditioner();
    if (++state_->age % recipe::kRecordsPerBlend == 0) reblend();
    if (state_->age < state_->next_refresh) return;
    refresh(*state_);
    now_.forget_tile();
  }

 private:
  struct Rates {
    Lanes intercept;
    Lanes slopes;
    Lanes signals;
    Lanes move;  // Of the guess at this record, for a step of 1.
  };

  HWY_NOINLINE void remake(const Rows& rows, std::size_t row) {
    now_.forget_tile();
    now_.make(rows, row);
  }

  HWY_INLINE double relative_weight(double weight) {
    double& mean = state_->mean_weight;
    if (mean == 0) mean = weight;
    if (mean == weight) return 1;
    mean += state_->pace.scales * (std::min(weight, mean * recipe::kMostRelativeWeight) - mean);
    return std::min(weight / mean, recipe::kMostRelativeWeight);
  }

  /// Of the size of the record's subgradient at the averaged learners, which is what a sample for
  /// quantile regression should be drawn in proportion to (Wang and Ma, 2021).
  [[nodiscard]] HWY_INLINE double squared_importance() const {
    const double margin = 0.25 * state_->ensembles[0].scale;
    double square = 0;
    for (std::size_t e = 1; e <= now_.levels; ++e) {
      const Ensemble& ensemble = state_->ensembles[e];
      const double outwards = std::copysign(1.0, ensemble.tau - 0.5);
      const double residual = outwards * (y_ - now_.guesses[e].lane[recipe::kAveraged]);
      square += is_positive(residual + margin) * ensemble.rarity * ensemble.rarity;
    }
    return (0.2 + now_.leverage) * (0.5 + (2 * square * per_level_));
  }

  HWY_INLINE void adjust_reach() {
    const Ensemble& centre = state_->ensembles[0];
    const double surprise = y_ - now_.blends[0];
    if (now_.leverage > recipe::kNearReach) [[unlikely]] {
      const double tilt = (now_.steady - centre.intercept.lane[recipe::kAveraged]) / now_.trust;
      const double near = std::sqrt(recipe::kNearReach / now_.leverage);
      const double miss_if_trusted = std::abs(surprise - (tilt * (1 - now_.trust)));
      const double miss_if_wary = std::abs(surprise - (tilt * (near - now_.trust)));
      if (2 * miss_if_trusted < miss_if_wary) {
        const double proven =
            std::max(recipe::kFarReach, recipe::kReachBeyondProof * now_.leverage);
        state_->reach = std::max(state_->reach, std::min(proven, state_->reach * 8));
      }
    } else if (std::abs(surprise) > recipe::kSpike * centre.scale) [[unlikely]] {
      state_->reach = recipe::kNearReach;
    }
  }

  [[nodiscard]] HWY_INLINE Rates rates_for(const recipe::Team& team, double signal_leverage) const {
    const Pace& pace = state_->pace;
    const auto damping = [](double leverage) {
      return leverage > recipe::kFullStep ? recipe::kFullStep / leverage : 1;
    };
    const Lanes intercept = mul_add(team.intercept.fading, pace.intercepts, team.intercept.fixed);
    const Lanes slopes =
        mul_add(team.slopes.fading, pace.slopes, team.slopes.fixed) * damping(now_.leverage);
    const Lanes signals = mul_add(team.signals.fading, pace.intercepts, team.signals.fixed) *
                          damping(signal_leverage);
    return {intercept, slopes * per_column_, signals,
            mul_add(slopes, now_.leverage, mul_add(signals, signal_leverage, intercept + 1e-30))};
  }

  HWY_INLINE void step_all() {
    const Lanes per_square = 1.0 / mul_add(state_->signal_squares, kSignals, 1e-30);
    const Lanes signals = Lanes::of(now_.signals);
    const Lanes squares = mul_add((signals * signals) - state_->signal_squares,
                                  state_->pace.signals, state_->signal_squares);
    squares.store_in(state_->signal_squares);
    const Lanes direction = signals * per_square;
    direction.store_in(signal_direction_);
    const Lanes leverages = direction * signals;
    constexpr PerLearner kOfCentre = {{1, 1, 1, 1, 0, 0, 0, 0}};
    constexpr PerLearner kOfLevels = {{0, 0, 0, 0, 1, 1, 1, 1}};

    const Rates centre = rates_for(recipe::kCentre, (leverages * kOfCentre).sum());
    step(0, centre, 1.0 / centre.move, 0);
    const Rates level = rates_for(recipe::kLevel, (leverages * kOfLevels).sum());
    const Lanes per_move = 1.0 / level.move;
    for (std::size_t e = 1; e <= now_.levels; ++e) step(e, level, per_move, kSignals);
  }

  HWY_INLINE void step(std::size_t e, const Rates& rates, const Lanes& per_move,
                       std::size_t first_signal) {
    Ensemble& ensemble = state_->ensembles[e];
    const double tau = ensemble.tau;
    const Lanes residual = y_ - Lanes(now_.guesses[e]);
    const Lanes scales = ensemble.scales;

    // The subgradient step, cut short where it would carry the guess past y.
    const Lanes size = (scales + state_->ensembles[0].scale) * (ensemble.rarity * weight_);
    const Lanes step = clamp(residual * per_move, size * (tau - 1), size * tau);
    mul_add(step, rates.intercept, ensemble.intercept).store_in(ensemble.intercept);
    const Lanes slope_step = step * rates.slopes;
    PerLearner* HWY_RESTRICT const slopes = state_->slopes.data() + (e * now_.size);
#pragma GCC unroll 4
    for (std::size_t j = 0; j < now_.size; ++j) {
      mul_add(slope_step, now_.direction(j), slopes[j]).store_in(slopes[j]);
    }
    const Lanes signal_step = step * rates.signals;
    for (std::size_t s = 0; s < kSignals; ++s) {
      mul_add(signal_step, signal_direction_.lane[first_signal + s], ensemble.signal_slopes[s])
          .store_in(ensemble.signal_slopes[s]);
    }

    // 4 rarity^2 tau is 1 / (1 - tau): each side is clipped by how many outliers it can bear.
    const Lanes limit =
        scales * (recipe::kScaleClip * stretch_ * 4 * ensemble.rarity * ensemble.rarity);
    const Lanes distance = max(min(residual, limit * tau), min(0.0 - residual, limit * (1 - tau)));
    mul_add(distance - scales, state_->pace.scales, scales).store_in(ensemble.scales);

    const double bound = recipe::kLossClip * ensemble.scale;
    const Lanes apart = clamp(Lanes(now_.guesses[e]) - now_.blends[e], -bound, bound);
    const Lanes miss = clip(y_ - now_.blends[e], bound) - apart;
    mul_add(max(miss * tau, miss * (tau - 1)), ensemble.per_scale * weight_, ensemble.losses)
        .store_in(ensemble.losses);
  }

  HWY_INLINE void remember(double raw_y) {
    RecentPast& past = state_->past;
    const double scale = state_->ensembles[0].scale;
    const double whole = y_ - now_.blends[0];
    const double surprise = clip(whole, recipe::kSurpriseClip * scale * stretch_);
    if (surprise == whole) [[likely]] {
      past.run = 0;
    } else {
      past.run = (past.run * whole > 0 ? past.run : 0) + std::copysign(1.0, whole);
    }
    const double change = std::abs(raw_y - past.raw_y) * per_unit_;
    past.calm = change > recipe::kCalm * scale ? 0 : past.calm + is_positive(change);
    if (change == 0) past.repeated_y = raw_y;
    past.raw_y = raw_y;
    past.y = now_.blends[0] + surprise;
    past.error_before = past.error;
    past.error = clip(past.y - now_.steady, 2 * recipe::kSignalClip * scale);
    past.mean_error += 0.2 * (past.error - past.mean_error);
    past.surprise = surprise;
    past.volatility += 0.6 * (std::abs(surprise) - past.volatility);
    past.slow_volatility += 0.05 * (std::abs(surprise) - past.slow_volatility);
  }

  HWY_INLINE void feed_preconditioner() {
    double weight = 1;
    if (now_.leverage > recipe::kFullWeight) [[unlikely]] {
      weight = recipe::kFullWeight / now_.leverage;
    } else if (now_.leverage < recipe::kFullStep && state_->age > 32 * (now_.size + 1)) {
      // One ordinary row in four is enough. The golden ratio keeps the choice out of step with
      // any season in the data.
      if ((state_->age * 0x9e3779b97f4a7c15) >> 62U != 0) return;
      weight = 4;
    }
    Preconditioner& preconditioner = state_->preconditioner;
    preconditioner.weight += weight;
    double* products = preconditioner.products.data();
    for (std::size_t j = 0; j < now_.size; products += ++j) {
      const double weighted = weight * now_.centred(j);
      preconditioner.sums[j] += weighted;
      for (std::size_t k = 0; k <= j; ++k) products[k] += weighted * now_.centred(k);
    }
  }

  /// Exponential weights on the discounted losses; also moves the averaged learners.
  HWY_INLINE void reblend() {
    constexpr auto kRecords = static_cast<double>(recipe::kRecordsPerBlend);
    for (Ensemble& ensemble : state_->ensembles) {
      const Lanes losses = ensemble.losses;
      const Lanes behind = min(losses - losses.least(), recipe::kMostBehind);
      (behind * (1 - (kRecords / (recipe::kBlendMemory * ensemble.rarity))))
          .store_in(ensemble.losses);
      // (1 - x / 64)^64 is near enough to exp(-x).
      Lanes shares = max(1.0 - (behind * (recipe::kBlendEagerness * ensemble.rarity / 64)), 0.5);
      for (int squaring = 0; squaring < 6; ++squaring) shares = shares * shares;
      shares = shares * (1 / shares.sum());
      shares.store_in(ensemble.shares);
      const Lanes scales = clamp(ensemble.scales, recipe::kLeastScale, recipe::kFarthest);
      scales.store_in(ensemble.scales);
      ensemble.scale = (shares * scales).sum();
      ensemble.per_scale = 1 / ensemble.scale;
    }
    if (state_->age % (2 * recipe::kRecordsPerBlend) != 0) return;
    const double share = clamp(4 * kRecords / static_cast<double>(state_->age), 1e-4, 1);
    const auto average = [share](PerLearner& values) {
      values.lane[recipe::kAveraged] += share * (values.lane[0] - values.lane[recipe::kAveraged]);
    };
    for (Ensemble& ensemble : state_->ensembles) average(ensemble.intercept);
    for (PerLearner& slopes : state_->slopes) average(slopes);
  }

  Learners* state_;
  Forecast now_;
  double per_unit_ = 1 / state_->unit;
  double per_level_ = 1 / static_cast<double>(now_.levels);
  double per_column_ = 1 / now_.columns;
  double y_ = 0;
  double weight_ = 1;
  double stretch_ = 1;  // Of the clips, during a run of large residuals.
  PerLearner signal_direction_;
};

std::size_t learn_kernel(Learners& learners, const Rows& rows, double* forecasts,
                         double* importances) {
  Teacher teacher(learners);
  const std::size_t levels = learners.ensembles.size() - 1;
  std::size_t done = 0;
  for (; done < rows.size() && !is_lost(learners); ++done) {
    teacher.teach(rows, done, forecasts + (done * levels), importances[done]);
  }
  for (std::size_t i = 0; i < done; ++i) importances[i] = std::sqrt(importances[i]);
  return done;
}

void forecast_kernel(const Learners& learners, const Rows& row, double* forecasts) {
  Forecast forecast(learners);
  forecast.make(row, 0);
  forecast.write(forecasts);
}

}  // namespace
}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauline::detail {

HWY_EXPORT(learn_kernel);
HWY_EXPORT(forecast_kernel);

std::size_t learn(Learners& learners, const Rows& rows, double* forecasts, double* importances) {
  return HWY_DYNAMIC_DISPATCH(learn_kernel)(learners, rows, forecasts, importances);
}

void forecast(const Learners& learners, const Rows& row, double* forecasts) {
  HWY_DYNAMIC_DISPATCH(forecast_kernel)(learners, row, forecasts);
}

}  // namespace tauline::detail
#endif
