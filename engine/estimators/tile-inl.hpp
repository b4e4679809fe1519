// The forecasts of a tile of records.
//
// A learner steps after every record, but its coefficients are read and written only once for each
// tile: a step at one record moves the guess at a later one by a product of the two, its "echo",
// which all levels share. A record's forecast never depends on those after it.
#if defined(TAULINE_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TAULINE_TILE_INL
#undef TAULINE_TILE_INL
#else
#define TAULINE_TILE_INL
#endif

#include <cmath>
#include <vector>

#include "estimators/lanes-inl.hpp"
#include "estimators/learning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {

static_assert(2 * kSignals == kLearners, "the signals of both teams share one vector");

using PerRecord = PerLearner;

/// What the ensembles of a team have in common.
struct TeamWorking {
  PerLearner intercept_rates, slope_rates, signal_rates;
  std::array<PerRecord, kSignals> signals, signal_directions;
  std::array<PerLearner, kTile> per_move;  // Of a record's own guess, for a step of 1.
  std::array<std::array<PerLearner, kTile>, kTile - 1> echoes;
};

struct EnsembleWorking {
  std::array<PerLearner, kTile> guesses, steps;
  PerRecord blends, forecasts;
};

/// Forecasts, with the working that learning from them needs.
class Tile {
 public:
  /// Each thread has one, which keeps its room between calls.
  static Tile& of(const Learners& learners) {
    thread_local Tile tile;
    tile.state_ = &learners;
    tile.size = learners.preconditioner.size();
    tile.centred.resize(tile.size);
    tile.directions.resize(tile.size);
    tile.trusted_.resize(tile.size);
    tile.ensembles.resize(learners.ensembles.size());
    return tile;
  }

  /// Takes records from `first` on, as far as one tile goes.
  HWY_INLINE void make(const Rows& rows, std::size_t first) {
    const double run = std::abs(state_->past.run);
    stretch = run > 1 ? std::exp2(run - 1) : 1;
    const std::size_t most =
        run > 1 ? 1 : std::min(kTile, 1 + (state_->age / recipe::kAgePerTileRecord));
    count = std::min(most, rows.size() - first);
    read(rows, first);
    whiten();
    guess_centre();

    // The signals took each y as it came, so a tile ends with the first that has to be clipped.
    const Lanes whole = Lanes(y) - ensembles[0].blends;
    const double limit = recipe::kSurpriseClip * state_->ensembles[0].scale * stretch;
    const std::size_t outlier = abs(whole).first_above(limit);
    clipped = outlier < count;
    if (clipped) count = outlier + 1;
    finished = clipped || count == most;
    clip(whole, limit).store_in(surprises);
    guess_levels();
    calibrate();
  }

  /// How much each record has to say about the coefficients: the size of its subgradient at the
  /// averaged learners (Wang and Ma, 2021).
  [[nodiscard]] HWY_INLINE Lanes importances() const {
    const double margin = 0.25 * state_->ensembles[0].scale;
    Lanes square = 0.0;
    for (std::size_t e = 1; e < ensembles.size(); ++e) {
      const Ensemble& ensemble = state_->ensembles[e];
      const auto& guesses = ensembles[e].guesses;
      const Lanes averaged =
          Lanes::of([&guesses](std::size_t i) { return guesses[i].lane[recipe::kAveraged]; });
      const Lanes outwards = (Lanes(y) - averaged) * std::copysign(1.0, ensemble.tau - 0.5);
      square = square + if_less(-margin, outwards, ensemble.rarity * ensemble.rarity, 0.0);
    }
    const double per_level = 1 / static_cast<double>(ensembles.size() - 1);
    return sqrt((0.2 + Lanes(leverages)) * mul_add(square, 2 * per_level, 0.5));
  }

  PerRecord raw_y, y;
  PerRecord weights, mean_weights;  // Relative to the running mean, and that mean after each.
  PerRecord leverages;              // For each column, so about 1 on average.
  PerRecord trust;                  // The share of the slopes that applies this far out.
  PerRecord steady, surprises;
  PerRecord errors_before, mean_errors, volatilities, slow_volatilities;  // Ahead of each record.
  TeamWorking centre, level;
  std::vector<PerRecord> centred;     // The predictors, from the centre and in units.
  std::vector<PerRecord> directions;  // In which a step of 1 moves the slopes, before their rate.
  std::vector<EnsembleWorking> ensembles;
  std::size_t size = 0;
  std::size_t count = 0;
  double stretch = 1;    // Of the clips, during a run of large residuals.
  bool clipped = false;  // The last record's surprise was.
  bool finished = false;

 private:
  HWY_INLINE void read(const Rows& rows, std::size_t first) {
    const Lanes raw = Lanes::gather(&rows.y()[first], 1, count);
    raw.store_in(raw_y);
    clip((raw - state_->origin) * (1 / state_->unit), recipe::kFarthest).store_in(y);
    const double* const centres = state_->preconditioner.centre.data();
    const double* const per_unit = state_->preconditioner.per_unit.data();
    PerRecord* const out = centred.data();
    const auto centre_all = [&, columns = size](auto read_column) HWY_ATTR {
      for (std::size_t j = 0; j < columns; ++j) {
        const Lanes offset = clip(read_column(&rows.x(first, j)) - centres[j], kLargest);
        clip(offset * per_unit[j], recipe::kFarthest).store_in(out[j]);
      }
    };
    if (count == kTile && rows.row_stride() == 1) {
      centre_all([](const double* x) HWY_ATTR { return Lanes::at(x); });
    } else {
      centre_all([stride = rows.row_stride(), held = count](const double* x)
                     HWY_ATTR { return Lanes::gather(x, stride, held); });
    }

    Lanes(1.0).store_in(weights);
    Lanes(1.0).store_in(mean_weights);
    double mean = state_->mean_weight;
    for (std::size_t i = 0; i < count && (mean != 1 || !rows.weights().empty()); ++i) {
      const double weight = rows.weight(first + i);
      if (mean == 0) mean = weight;
      if (mean != weight) {
        mean += state_->pace.scales * (std::min(weight, mean * recipe::kMostRelativeWeight) - mean);
        weights.lane[i] = std::min(weight / mean, recipe::kMostRelativeWeight);
      }
      mean_weights.lane[i] = mean;
    }
  }

  /// Multiplies by columns of the inverse covariance, and adds to the quadratic form.
  template <std::size_t kAtOnce>
  HWY_INLINE void whiten_columns(std::size_t first, Lanes& square) {
    std::array<Lanes, kAtOnce> sums;
    TAULINE_UNROLL for (Lanes& sum : sums) sum = 0.0;
    const double* inverse = state_->preconditioner.inverse.data() + first;
    for (const PerRecord& x : centred) {
      TAULINE_UNROLL for (std::size_t k = 0; k < kAtOnce; ++k) sums[k] =
          mul_add(inverse[k], x, sums[k]);
      inverse += size;
    }
    PerRecord* const out = &directions[first];
    const PerRecord* const x = &centred[first];
    TAULINE_UNROLL for (std::size_t k = 0; k < kAtOnce; ++k) {
      sums[k].store_in(out[k]);
      square = mul_add(sums[k], x[k], square);
    }
  }

  /// Steps are damped at a high leverage.
  [[nodiscard]] HWY_INLINE Lanes step_share(const Lanes& leverage) const {
    if (leverage.first_above(recipe::kFullStep) == kTile) return weights;
    return recipe::kFullStep / max(leverage, recipe::kFullStep) * weights;
  }

  HWY_INLINE void whiten() {
    constexpr std::size_t kWide = std::max<std::size_t>(kTile / kParts, 2);
    Lanes square = 0.0;
    std::size_t first = 0;
    for (; first + kWide <= size; first += kWide) whiten_columns<kWide>(first, square);
    for (; first + 2 <= size; first += 2) whiten_columns<2>(first, square);
    if (first < size) whiten_columns<1>(first, square);
    const double per_column = 1 / static_cast<double>(size + 1);
    const Lanes leverage = max(square, 0.0) * per_column;
    leverage.store_in(leverages);

    Lanes(1.0).store_in(trust);
    x_ = centred.data();
    if (leverage.first_above(state_->reach) < kTile) [[unlikely]] {
      sqrt(state_->reach / max(leverage, state_->reach)).store_in(trust);
      for (std::size_t j = 0; j < size; ++j) (Lanes(centred[j]) * trust).store_in(trusted_[j]);
      x_ = trusted_.data();
    }
    const Lanes share = step_share(leverage);
    for (PerRecord& direction : directions) (share * per_column * direction).store_in(direction);
    (share * leverage).store_in(slope_moves_);
  }

  /// Lane m of out[i] is the product of record i's direction and record m's inputs.
  static HWY_INLINE void correlate(const PerRecord* along, const PerRecord* inputs,
                                   std::size_t width, std::array<PerRecord, kTile - 1>& out) {
    std::array<Lanes, kTile - 1> sums;
    TAULINE_UNROLL for (Lanes& sum : sums) sum = 0.0;
    for (std::size_t j = 0; j < width; ++j) {
      TAULINE_UNROLL for (std::size_t i = 0; i < sums.size(); ++i) {
        sums[i] = mul_add(along[j].lane[i], inputs[j], sums[i]);
      }
    }
    TAULINE_UNROLL for (std::size_t i = 0; i < sums.size(); ++i) sums[i].store_in(out[i]);
  }

  /// The team's signals must be set.
  HWY_INLINE void prepare(const recipe::Team& rates, std::size_t first_signal, TeamWorking& team) {
    const Pace& pace = state_->pace;
    const Lanes intercept = mul_add(rates.intercept.fading, pace.intercepts, rates.intercept.fixed);
    const Lanes slopes = mul_add(rates.slopes.fading, pace.slopes, rates.slopes.fixed);
    const Lanes signals = mul_add(rates.signals.fading, pace.intercepts, rates.signals.fixed);
    intercept.store_in(team.intercept_rates);
    slopes.store_in(team.slope_rates);
    signals.store_in(team.signal_rates);

    std::array<Lanes, kSignals> along;
    Lanes leverage = 0.0;
    TAULINE_UNROLL for (std::size_t s = 0; s < kSignals; ++s) {
      along[s] = Lanes(team.signals[s]) * per_square_.lane[first_signal + s];
      leverage = mul_add(along[s], team.signals[s], leverage);
    }
    const Lanes share = step_share(leverage);
    TAULINE_UNROLL for (std::size_t s = 0; s < kSignals; ++s)(along[s] * share)
        .store_in(team.signal_directions[s]);
    (share * leverage).store_in(signal_moves_);
    correlate(team.signal_directions.data(), team.signals.data(), kSignals, signal_echoes_);
    // Else the compiler picks each lane out of a register, which is slower than loading it.
    HWY_FENCE;

    TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i) {
      const Lanes shift = mul_add(intercept, weights.lane[i], 1e-30);
      const auto move = [&](double by_slopes, double by_signals) HWY_ATTR {
        return mul_add(slopes, by_slopes, mul_add(signals, by_signals, shift));
      };
      (1.0 / move(slope_moves_.lane[i], signal_moves_.lane[i])).store_in(team.per_move[i]);
      TAULINE_UNROLL for (std::size_t m = i + 1; m < kTile; ++m) {
        move(slope_echoes_[i].lane[m], signal_echoes_[i].lane[m]).store_in(team.echoes[i][m]);
      }
    }
  }

  // Learners are independent, so a narrow machine takes some at a time and keeps to its registers.
  using Guesses = std::array<Vector, kTile>;

  static HWY_INLINE void add_term(const double* slopes, const PerRecord& x, Guesses& guesses) {
    TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i) {
      guesses[i] = hn::MulAdd(load(slopes), all(x.lane[i]), guesses[i]);
    }
  }

  /// Starts the guesses of some ensembles from the predictors.
  HWY_INLINE void draw_lines(std::size_t first, std::size_t last) {
    for (std::size_t e = first; e < last; ++e) {
      const PerLearner* const slopes = state_->slopes.data() + (e * size);
      EnsembleWorking& working = ensembles[e];
      for (std::size_t k = 0; k < kLearners; k += kLanes) {
        Guesses guesses;
        TAULINE_UNROLL for (Vector& guess : guesses) guess =
            load(&state_->ensembles[e].intercept.lane[k]);
        for (std::size_t j = 0; j < size; ++j) add_term(&slopes[j].lane[k], x_[j], guesses);
        TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i)
            store(guesses[i], &working.guesses[i].lane[k]);
      }
    }
  }

  HWY_INLINE void add_signals(std::size_t e, const TeamWorking& team) {
    const Ensemble& ensemble = state_->ensembles[e];
    EnsembleWorking& working = ensembles[e];
    for (std::size_t k = 0; k < kLearners; k += kLanes) {
      Guesses guesses;
      TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i) guesses[i] =
          load(&working.guesses[i].lane[k]);
      TAULINE_UNROLL for (std::size_t s = 0; s < kSignals; ++s) {
        add_term(&ensemble.signal_slopes[s].lane[k], team.signals[s], guesses);
      }
      if (e > 0) add_term(&recipe::kFromCentre.lane[k], ensembles[0].blends, guesses);
      TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i)
          store(guesses[i], &working.guesses[i].lane[k]);
    }
  }

  /// The subgradient steps, each cut short where it would carry the guess past y. Each waits for
  /// the one before, so several ensembles go side by side.
  template <std::size_t kAtOnce>
  HWY_INLINE void take_steps(std::size_t first, const TeamWorking& team) {
    const Ensemble* const group = &state_->ensembles[first];
    EnsembleWorking* const working = &ensembles[first];
    std::array<Lanes, kAtOnce> down;
    std::array<Lanes, kAtOnce> up;
    TAULINE_UNROLL for (std::size_t e = 0; e < kAtOnce; ++e) {
      const Lanes full = (Lanes(group[e].scales) + state_->ensembles[0].scale) * group[e].rarity;
      down[e] = full * (group[e].tau - 1);
      up[e] = full * group[e].tau;
    }
    std::array<std::array<Lanes, kTile>, kAtOnce> steps;
    TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i) {
      std::array<Lanes, kAtOnce> guesses;
      TAULINE_UNROLL for (std::size_t e = 0; e < kAtOnce; ++e) guesses[e] = working[e].guesses[i];
      TAULINE_UNROLL for (std::size_t before = 0; before < i; ++before) {
        const Lanes echo = team.echoes[before][i];
        TAULINE_UNROLL for (std::size_t e = 0; e < kAtOnce; ++e) guesses[e] =
            mul_add(steps[e][before], echo, guesses[e]);
      }
      TAULINE_UNROLL for (std::size_t e = 0; e < kAtOnce; ++e) {
        steps[e][i] = clamp((y.lane[i] - guesses[e]) * team.per_move[i], down[e], up[e]);
      }
      TAULINE_UNROLL for (std::size_t e = 0; e < kAtOnce; ++e) {
        guesses[e].store_in(working[e].guesses[i]);
        steps[e][i].store_in(working[e].steps[i]);
      }
    }
  }

  HWY_INLINE void blend(std::size_t e) {
    std::array<Lanes, kTile> shared;
    TAULINE_UNROLL for (std::size_t i = 0; i < kTile; ++i) {
      shared[i] = Lanes(ensembles[e].guesses[i]) * state_->ensembles[e].shares;
    }
    Lanes::sums_of(shared).store_in(ensembles[e].blends);
  }

  /// The running mean ahead of each record.
  static HWY_INLINE Lanes smoothed(const Lanes& values, double rate, double start) {
    const double kept = 1 - rate;
    Lanes means = (values * rate).delayed(start);
    means = mul_add(means.delayed<1>(0), kept, means);
    means = mul_add(means.delayed<2>(0), kept * kept, means);
    return mul_add(means.delayed<4>(0), kept * kept * kept * kept, means);
  }

  HWY_INLINE void guess_centre() {
    const RecentPast& past = state_->past;
    const double limit = recipe::kSignalClip * state_->ensembles[0].scale;
    Lanes line = state_->ensembles[0].intercept.lane[recipe::kAveraged];
    for (std::size_t j = 0; j < size; ++j) {
      line = mul_add(state_->slopes[j].lane[recipe::kAveraged], x_[j], line);
    }
    line.store_in(steady);
    const Lanes errors = clip(Lanes(y) - line, 2 * limit);
    const Lanes error = errors.delayed(past.error);
    const Lanes mean_error = smoothed(errors, recipe::kMeanErrorRate, past.mean_error);
    error.store_in(errors_before);
    mean_error.store_in(mean_errors);
    // The differences leave the signals of a team roughly uncorrelated.
    (error - (0.7 * mean_error)).store_in(centre.signals[0]);
    (error - error.delayed(past.error_before)).store_in(centre.signals[1]);
    mean_error.store_in(centre.signals[2]);
    clip(Lanes(y).delayed(past.y) - error - line, limit).store_in(centre.signals[3]);
    (1.0 / mul_add(state_->signal_squares, kSignals, 1e-30)).store_in(per_square_);
    // Work that waits on nothing is put behind each long chain, where it costs least.
    correlate(directions.data(), x_, size, slope_echoes_);
    draw_lines(0, 1);
    prepare(recipe::kCentre, 0, centre);
    add_signals(0, centre);
    take_steps<1>(0, centre);
    draw_lines(1, 2);
    blend(0);
  }

  HWY_INLINE void guess_levels() {
    const RecentPast& past = state_->past;
    const Lanes quick = smoothed(abs(surprises), recipe::kVolatilityRate, past.volatility);
    const Lanes slow = smoothed(abs(surprises), recipe::kSlowVolatilityRate, past.slow_volatility);
    quick.store_in(volatilities);
    slow.store_in(slow_volatilities);
    (quick - (0.7 * slow)).store_in(level.signals[0]);
    slow.store_in(level.signals[1]);
    Lanes(surprises).delayed(past.surprise).store_in(level.signals[2]);
    clip(Lanes(ensembles[0].blends) - steady, recipe::kSignalClip * state_->ensembles[0].scale)
        .store_in(level.signals[3]);
    const std::size_t end = ensembles.size();
    draw_lines(2, end);
    prepare(recipe::kLevel, kSignals, level);
    for (std::size_t e = 1; e < end; ++e) add_signals(e, level);
    constexpr std::size_t kAtOnce = kParts == 1 ? 3 : 1;
    std::size_t next = 1;
    for (; next + kAtOnce <= end; next += kAtOnce) take_steps<kAtOnce>(next, level);
    for (; kAtOnce > 1 && next < end; ++next) take_steps<1>(next, level);
    for (std::size_t e = 1; e < end; ++e) blend(e);
  }

  [[nodiscard]] HWY_INLINE Lanes calibrated(std::size_t e) const {
    const Ensemble& ensemble = state_->ensembles[e];
    // Among ties a level's own scale shrinks to nothing, while the centre's still moves it.
    const double scale = std::max(ensemble.scale, state_->ensembles[0].scale);
    const double offset = ensemble.debt * state_->pace.debt * scale * ensemble.rarity;
    const Lanes value =
        clip(((Lanes(ensembles[e].blends) + offset) * state_->unit) + state_->origin, kLargest);
    const double repeated = state_->past.repeated_y;
    return if_less(abs(value - repeated), recipe::kTie * state_->unit, repeated, value);
  }

  // Each level gives way to the one nearer the median. Sorting instead would let levels trade
  // places, and each debt would then steer another level's coverage.
  HWY_INLINE void calibrate() {
    const std::size_t middle = state_->middle + 1;
    calibrated(middle).store_in(ensembles[middle].forecasts);
    for (std::size_t e = middle - 1; e > 0; --e) {
      min(calibrated(e), ensembles[e + 1].forecasts).store_in(ensembles[e].forecasts);
    }
    for (std::size_t e = middle + 1; e < ensembles.size(); ++e) {
      max(calibrated(e), ensembles[e - 1].forecasts).store_in(ensembles[e].forecasts);
    }
  }

  PerLearner per_square_;
  PerRecord slope_moves_, signal_moves_;
  std::array<PerRecord, kTile - 1> slope_echoes_, signal_echoes_;
  const Learners* state_ = nullptr;
  std::vector<PerRecord> trusted_;
  const PerRecord* x_ = nullptr;  // What the slopes apply to.
};

}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
