// The forecaster's algorithm, in forecast_tile() and learn_tile(). docs/forecasts.md explains it,
// and says how to add a learner or a feature.
#include "estimators/forecaster/kernel.hpp"

#include "estimators/forecaster/state.hpp"
#include "estimators/forecaster/tile.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "estimators/forecaster/kernel.cpp"
#include <hwy/foreach_target.h>

#include "estimators/forecaster/blend-inl.hpp"
#include "estimators/forecaster/bounds-inl.hpp"
#include "estimators/forecaster/calibration-inl.hpp"
#include "estimators/forecaster/directions-inl.hpp"
#include "estimators/forecaster/importance-inl.hpp"
#include "estimators/forecaster/inputs-inl.hpp"
#include "estimators/forecaster/learners-inl.hpp"
#include "estimators/forecaster/outliers-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {
namespace {

/// Runs and blends the learners of ensembles [first, last). The group's features must be set.
HWY_NOINLINE void run_group(const ForecasterState& state, std::size_t first, std::size_t last,
                            Tile& tile) {
  const bool centre = first == 0;
  GroupWorkspace& group = centre ? tile.centre : tile.levels;
  set_feature_directions(tile, &tile.feature_precisions[centre ? 0 : kFeatures], group);
  set_step_effects(centre ? kCentreTable : kLevelTable, state.rates, tile, group);
  for (std::size_t e = first; e < last; ++e) predict(state, e, group, tile);
  std::size_t next = first;
  if constexpr (kLanes == kLearnerLanes) {  // Otherwise three ensembles overflow the registers.
    for (; next + 3 <= last; next += 3) take_steps<3>(state, next, group, tile);
  }
  for (; next < last; ++next) take_steps<1>(state, next, group, tile);
  for (std::size_t e = first; e < last; ++e) blend(state.ensembles[e], tile.ensembles[e]);
}

/// Forecasts records from `first` on, as many as one tile takes. A record's forecast depends on
/// the records before it, and never on its own y or on later records.
HWY_NOINLINE void forecast_tile(const ForecasterState& state, const Rows& rows, std::size_t first,
                                Tile& tile) {
  start_tile(state, rows.size() - first, tile);
  read_records(state, rows, first, tile);
  set_slope_directions(state.preconditioner, tile);
  limit_extrapolation(state.extrapolation_limit, tile);
  set_feature_precisions(state, tile);

  set_averaged_fit(state, tile);
  set_centre_features(state.history, tile);
  set_slope_effects(tile);
  run_group(state, 0, 1, tile);
  clip_innovations(tile);

  set_level_features(state.history, tile);
  run_group(state, 1, state.ensembles.size(), tile);
  calibrate(state, tile);
  bound_forecasts(state, tile);
}

/// Updates the state with the records that forecast_tile() took.
HWY_INLINE void learn_tile(ForecasterState& state, Tile& tile) {
  RecordLanes(tile.weights).first(tile.count).store(tile.weights);
  RecordLanes(1.0).first(tile.count).store(tile.present);
  update_extrapolation_limit(state, tile);
  update_bounds(state, tile);
  if (tile.ends_in_outlier) note_outlier(state, state.age + tile.count);

  // Separate loops let the processor overlap the work of consecutive ensembles.
  const std::span<Ensemble> ensembles = state.ensembles;
  const double scale_gain = tile.gain(state.rates.scales);
  for (std::size_t e = 0; e < ensembles.size(); ++e) {
    score_learners(ensembles[e], tile.ensembles[e], tile, scale_gain);
  }
  for (Ensemble& ensemble : ensembles) update_blend_weights(ensemble, tile);
  for (std::size_t e = 0; e < ensembles.size(); ++e) {
    apply_steps(state, e, tile);
    if (e > 0) update_coverage_error(ensembles[e], tile.ensembles[e].forecasts, tile);
  }

  update_feature_squares(state, tile);
  update_outlier_run(state.history, tile);
  update_history(state.history, tile);
  track_ties(state, tile);
  update_covariance(state, tile);
  state.mean_weight = tile.mean_weights[tile.count - 1];
  state.age += tile.count;
  update_averages(state);
  if (state.age >= state.next_refresh) refresh(state);
}

/// Writes the first `count` records' results; forecasts go record after record.
HWY_INLINE void write_results(const Tile& tile, const PerRecord& importance, std::size_t count,
                              double* forecasts, double* importances) {
  std::copy_n(importance.lanes.begin(), count, importances);
  const std::size_t levels = tile.ensembles.size() - 1;
  for (std::size_t l = 0; l < levels; ++l) {
    const PerRecord& level = tile.ensembles[l + 1].forecasts;
    for (std::size_t i = 0; i < count; ++i) forecasts[(i * levels) + l] = level[i];
  }
}

/// Whether the record's y is where this state expects it. Overwrites `tile`.
bool is_expected(const ForecasterState& state, const Rows& record, Tile& tile) {
  forecast_tile(state, record, 0, tile);
  return std::abs(tile.innovations[0]) < hyperparameters::kFarFromCentre * tile.scale;
}

/// Returns to the state before a burst of outliers, once it is over. `record` ended a tile.
HWY_NOINLINE void follow_burst(ForecasterState& state, const Rows& record, Tile& tile) {
  const ForecasterState& before = state.before_burst.front();
  state.calm_tiles = is_expected(before, record, tile) ? state.calm_tiles + 1 : 0;
  if (state.calm_tiles >= (needs_restart(state) ? 1 : hyperparameters::kCalmTiles))
    return undo_burst(state);
  if (state.age > before.age + hyperparameters::kLongestBurst)
    state.before_burst = std::vector<ForecasterState>();
}

std::size_t learn_kernel(ForecasterState& state, const Rows& rows, Remainder remainder, Tile& tile,
                         double* forecasts, double* importances) {
  const std::size_t levels = state.ensembles.size() - 1;
  std::size_t done = 0;
  while (done < rows.size() && !needs_restart(state)) {
    forecast_tile(state, rows, done, tile);
    PerRecord importance;
    importances_of(state, tile).store(importance);
    if (tile.count == kTile) {  // A constant count unrolls the copies.
      write_results(tile, importance, kTile, forecasts + (done * levels), importances + done);
    } else {
      write_results(tile, importance, tile.count, forecasts + (done * levels), importances + done);
    }
    if (!tile.complete && remainder == Remainder::kLeave) break;
    if (continues_outlier_run(state.history, tile)) note_burst(state);
    learn_tile(state, tile);
    done += tile.count;
    if (!state.before_burst.empty()) follow_burst(state, rows.slice(done - 1, 1), tile);
  }
  return done;
}

}  // namespace
}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauline::detail {
namespace {

HWY_EXPORT(learn_kernel);
HWY_EXPORT(forecast_tile);

/// Each thread reuses one tile, so that no call allocates.
Tile& tile_for(const ForecasterState& state) {
  thread_local Tile tile;
  tile.resize_for(state);
  return tile;
}

}  // namespace

std::size_t learn(ForecasterState& state, const Rows& rows, Remainder remainder, double* forecasts,
                  double* importances) {
  return HWY_DYNAMIC_DISPATCH(learn_kernel)(state, rows, remainder, tile_for(state), forecasts,
                                            importances);
}

void forecast(const ForecasterState& state, const Rows& rows, double* forecasts) {
  Tile& tile = tile_for(state);
  HWY_DYNAMIC_DISPATCH(forecast_tile)(state, rows, 0, tile);
  for (const EnsembleWorkspace& level : std::span(tile.ensembles).subspan(1)) {
    *forecasts++ = level.forecasts[rows.size() - 1];
  }
}

std::vector<double> blends_of(const ForecasterState& state, const Rows& record) {
  Tile& tile = tile_for(state);
  HWY_DYNAMIC_DISPATCH(forecast_tile)(state, record, 0, tile);
  std::vector<double> blends(tile.ensembles.size());
  for (std::size_t e = 0; e < blends.size(); ++e) blends[e] = tile.ensembles[e].blend[0];
  return blends;
}

}  // namespace tauline::detail
#endif
