#include "tauline/forecaster.hpp"

#include <array>
#include <cmath>
#include <stdexcept>

#include "estimators/forecaster/indicators.hpp"
#include "estimators/forecaster/kernel.hpp"
#include "estimators/forecaster/state.hpp"
#include "estimators/forecaster/tile.hpp"
#include "estimators/numeric.hpp"
#include "estimators/robust_spread.hpp"
#include "estimators/sorting.hpp"
#include "tauline/levels.hpp"

namespace tauline {
namespace {

using detail::kTile;
using detail::Remainder;

constexpr std::size_t kWarmUp = 16;
constexpr std::size_t kLookAhead = 512;  // Bounds each search for a record that ends a tile.

/// Scratch space for results that the caller did not ask for.
std::span<double> scratch(std::size_t size) {
  thread_local std::vector<double> buffer;
  if (buffer.size() < size) buffer.resize(size);
  return std::span(buffer).first(size);
}

}  // namespace

Forecaster::Forecaster(std::size_t predictors, std::vector<double> taus)
    : predictors_(predictors), taus_(checked_levels(std::move(taus))) {
  if (predictors > 0) return;
  state_.bounds.patience =
      detail::hyperparameters::kBoundPatience / std::min(taus_.front(), 1 - taus_.back());
}

void Forecaster::forecast_next(const Rows& record, std::span<double> forecasts) const {
  if (warm()) {
    thread_local detail::WaitingRows tile;
    tile = waiting_;
    tile.append(record);
    return detail::forecast(state_, tile.rows(predictors_), forecasts.data());
  }
  std::array<double, kWarmUp> buffer{};
  const std::span sorted(buffer.begin(), std::ranges::copy(waiting_.y, buffer.begin()).out);
  detail::sort_values(sorted);
  for (std::size_t l = 0; l < taus_.size(); ++l) {
    const double rank =
        std::ceil(detail::target_weight(taus_[l], static_cast<double>(sorted.size())));
    forecasts[l] = sorted.empty() ? std::numeric_limits<double>::quiet_NaN()
                                  : sorted[static_cast<std::size_t>(rank) - 1];
  }
}

std::vector<double> Forecaster::forecast(std::span<const double> x) const {
  const double unused = 0;
  const Rows record = Rows::by_row(x, {&unused, 1});
  record.require_predictors(predictors_);
  std::vector<double> forecasts(warm() || waiting_.size() > 0 ? taus_.size() : 0);
  if (!forecasts.empty()) forecast_next(record, forecasts);
  return forecasts;
}

void Forecaster::add_to_warm_up(const Rows& record) {
  if (record.weight(0) == 0) return;
  waiting_.append(record);
  state_.bounds.add(record.y()[0]);
  if (waiting_.size() < kWarmUp) return;
  start();
  detail::WaitingRows rest;
  if (!warm()) rest.append(waiting_.rows(predictors_).slice(1, kWarmUp - 1));
  waiting_ = std::move(rest);
}

void Forecaster::start() {
  const detail::RobustSpread y = detail::robust_spread(waiting_.y);
  if (y.spread == 0) return;  // A constant has no unit; keep waiting.
  state_.origin = y.median;
  state_.unit = detail::clamp(y.spread, 1e-300, 1e300);
  state_.preconditioner.start(waiting_.x, kWarmUp);
  detail::initialise(state_, taus_);
  const detail::Bounds bounds = state_.bounds;  // They have had these records.
  std::vector<double> forecasts(kWarmUp * taus_.size());
  std::array<double, kWarmUp> importances{};
  detail::learn(state_, waiting_.rows(predictors_).with_weights({}), Remainder::kLearn,
                forecasts.data(), importances.data());
  state_.bounds = bounds;
  state_.before_burst = std::vector<detail::ForecasterState>();
  state_.mean_weight = 0;  // These records were learned without their weights.
  if (detail::needs_restart(state_)) detail::restart(state_);
}

void Forecaster::learn_waiting() {
  std::vector<double> forecasts(kTile * taus_.size());
  std::array<double, kTile> importances{};
  detail::learn(state_, waiting_.rows(predictors_), Remainder::kLearn, forecasts.data(),
                importances.data());
  waiting_.clear();
}

std::size_t Forecaster::add_in_tiles(const Rows& rows, double* forecasts, double* importances) {
  const std::size_t before = waiting_.size();
  if (before == 0) {
    const std::size_t learned =
        detail::learn(state_, rows, Remainder::kLeave, forecasts, importances);
    if (detail::needs_restart(state_)) return learned;
    waiting_.append(rows.slice(learned, rows.size() - learned));
    return rows.size();
  }
  thread_local std::vector<double> of_tile;
  const std::size_t levels = taus_.size();
  of_tile.resize(kTile * (levels + 1));
  double* const tile_importances = &of_tile[kTile * levels];
  waiting_.append(rows.slice(0, std::min(rows.size(), kTile - before)));
  const std::size_t learned = detail::learn(state_, waiting_.rows(predictors_), Remainder::kLeave,
                                            of_tile.data(), tile_importances);
  const std::size_t taken = (learned > 0 ? learned : waiting_.size()) - before;
  if (learned > 0) waiting_.clear();
  std::copy_n(&of_tile[before * levels], taken * levels, forecasts);
  std::copy_n(tile_importances + before, taken, importances);
  return taken;
}

std::size_t Forecaster::add_warm(const Rows& rows, double* forecasts, double* importances) {
  const Rows same_units = rows.slice(0, detail::first_variation(state_, rows));
  const auto weightless = std::ranges::find(same_units.weights(), 0);
  const std::size_t ordinary =
      same_units.size() - static_cast<std::size_t>(same_units.weights().end() - weightless);
  if (ordinary > 0) return add_in_tiles(rows.slice(0, ordinary), forecasts, importances);

  const Rows record = rows.slice(0, 1);
  forecast_next(record, {forecasts, taus_.size()});
  *importances = 1;
  if (record.weight(0) == 0) return 1;
  // All records of a tile share their units, so the tile ends before they change.
  learn_waiting();
  if (detail::needs_restart(state_)) return 1;
  detail::find_indicators(state_, record);
  detail::update_units(state_, record, 0);
  detail::fit_indicators(state_, record);
  std::vector<double> in_new_units(taus_.size());
  return add_in_tiles(record, in_new_units.data(), importances);
}

void Forecaster::add(const Rows& rows, std::span<double> forecasts, std::span<double> importances) {
  rows.require_predictors(predictors_);
  const std::size_t levels = taus_.size();
  if (forecasts.empty() || importances.empty()) {
    const std::span<double> buffer = scratch(rows.size() * (levels + 1));
    if (forecasts.empty()) forecasts = buffer.first(rows.size() * levels);
    if (importances.empty()) importances = buffer.last(rows.size());
  }
  if (forecasts.size() != rows.size() * levels || importances.size() != rows.size()) {
    throw std::invalid_argument(
        "there must be one forecast for each record and level, and one importance for each record");
  }
  for (std::size_t i = 0; i < rows.size();) {
    if (warm()) {
      const std::size_t count = std::min(rows.size() - i, kLookAhead);
      i += add_warm(rows.slice(i, count), &forecasts[i * levels], &importances[i]);
      if (!detail::needs_restart(state_)) continue;
      detail::restart(state_);
    } else {
      forecast_next(rows.slice(i, 1), forecasts.subspan(i * levels, levels));
      importances[i++] = 1;
    }
    add_to_warm_up(rows.slice(i - 1, 1));
  }
}

bool Forecaster::outliers_cluster() const {
  return state_.clustering >= detail::hyperparameters::kClustered;
}

bool Forecaster::residuals_are_correlated() const {
  // The mean squares of two of the centre's features, whose ratio is known for white noise.
  const double of_change = state_.feature_squares[1];
  const double of_mean = state_.feature_squares[2];
  constexpr double kRate = detail::hyperparameters::kMeanResidualRate;
  const double expected = of_change / 2 * kRate / (2 - kRate);
  // Heavy tails make the ratio noisy in a short series.
  const double margin = 2 + (128 / static_cast<double>(state_.age + 1));
  return of_mean > margin * expected || margin * of_mean < expected;
}

detail::Bounds Forecaster::bounds() const {
  detail::Bounds bounds = state_.bounds;
  if (!warm()) return bounds;
  for (const double y : waiting_.y) bounds.add(y);
  return bounds;
}

void Forecaster::widen() {
  if (warm()) {
    learn_waiting();
    detail::widen(state_);
    if (detail::needs_restart(state_)) detail::restart(state_);
  }
  for (std::size_t i = waiting_.size(); i > 0; --i) {
    waiting_.x.insert(waiting_.x.begin() + static_cast<std::ptrdiff_t>(i * predictors_), 0);
  }
  state_.bounds.add_predictors();
  ++predictors_;
}

}  // namespace tauline
