#include "tauline/forecaster.hpp"

#include <array>
#include <cmath>
#include <stdexcept>

#include "estimators/learning.hpp"
#include "estimators/numeric.hpp"
#include "estimators/robust_spread.hpp"
#include "tauline/levels.hpp"

namespace tauline {
namespace {

using detail::kTile;
using detail::Remainder;

constexpr std::size_t kWarmUp = 16;
constexpr std::size_t kLookAhead = 512;  // For records that need care.

/// Room for what a caller does not want.
std::span<double> unwanted(std::size_t size) {
  thread_local std::vector<double> room;
  if (room.size() < size) room.resize(size);
  return std::span(room).first(size);
}

}  // namespace

Forecaster::Forecaster(std::size_t predictors, std::vector<double> taus)
    : predictors_(predictors), taus_(checked_levels(std::move(taus))) {}

void Forecaster::forecast_next(const Rows& record, std::span<double> levels) const {
  if (warm()) {
    thread_local detail::WaitingRows tile;
    tile = waiting_;
    tile.append(record);
    return detail::forecast(learners_, tile.rows(predictors_), levels.data());
  }
  std::array<double, kWarmUp> room{};
  const std::span sorted(room.begin(), std::ranges::copy(waiting_.y, room.begin()).out);
  std::ranges::sort(sorted);
  for (std::size_t l = 0; l < taus_.size(); ++l) {
    const double rank =
        std::ceil(detail::target_weight(taus_[l], static_cast<double>(sorted.size())));
    levels[l] = sorted.empty() ? std::numeric_limits<double>::quiet_NaN()
                               : sorted[static_cast<std::size_t>(rank) - 1];
  }
}

std::vector<double> Forecaster::forecast(std::span<const double> x) const {
  const double unused = 0;
  const Rows record = Rows::by_row(x, {&unused, 1});
  record.require_predictors(predictors_);
  std::vector<double> levels(warm() || waiting_.size() > 0 ? taus_.size() : 0);
  if (!levels.empty()) forecast_next(record, levels);
  return levels;
}

void Forecaster::add_cold(const Rows& record) {
  if (record.weight(0) == 0) return;
  waiting_.append(record);
  if (waiting_.size() < kWarmUp) return;
  start();
  detail::WaitingRows rest;
  if (!warm()) rest.append(waiting_.rows(predictors_).slice(1, kWarmUp - 1));
  waiting_ = std::move(rest);
}

void Forecaster::start() {
  const detail::RobustSpread y = detail::robust_spread(waiting_.y);
  if (y.spread == 0) return;  // A constant has no unit; keep waiting.
  learners_.origin = y.median;
  learners_.unit = detail::clamp(y.spread, 1e-300, 1e300);
  learners_.preconditioner.start(waiting_.x, kWarmUp);
  detail::start_learning(learners_, taus_, waiting_.rows(predictors_).with_weights({}));
  if (detail::is_lost(learners_)) learners_ = {};
}

void Forecaster::learn_waiting() {
  std::vector<double> forecasts(kTile * taus_.size());
  std::array<double, kTile> importances{};
  detail::learn(learners_, waiting_.rows(predictors_), Remainder::kLearn, forecasts.data(),
                importances.data());
  waiting_.clear();
}

std::size_t Forecaster::add_ordinary(const Rows& rows, double* forecasts, double* importances) {
  const std::size_t before = waiting_.size();
  if (before == 0) {
    const std::size_t learned =
        detail::learn(learners_, rows, Remainder::kLeave, forecasts, importances);
    if (detail::is_lost(learners_)) return learned;
    waiting_.append(rows.slice(learned, rows.size() - learned));
    return rows.size();
  }
  thread_local std::vector<double> of_tile;
  const std::size_t levels = taus_.size();
  of_tile.resize(kTile * (levels + 1));
  double* const tile_importances = &of_tile[kTile * levels];
  waiting_.append(rows.slice(0, std::min(rows.size(), kTile - before)));
  const std::size_t learned = detail::learn(learners_, waiting_.rows(predictors_),
                                            Remainder::kLeave, of_tile.data(), tile_importances);
  const std::size_t taken = (learned > 0 ? learned : waiting_.size()) - before;
  if (learned > 0) waiting_.clear();
  std::copy_n(&of_tile[before * levels], taken * levels, forecasts);
  std::copy_n(tile_importances + before, taken, importances);
  return taken;
}

std::size_t Forecaster::add_warm(const Rows& rows, double* forecasts, double* importances) {
  const Rows sighted = rows.slice(0, detail::first_sighting(learners_, rows));
  const auto weightless = std::ranges::find(sighted.weights(), 0);
  const std::size_t ordinary =
      sighted.size() - static_cast<std::size_t>(sighted.weights().end() - weightless);
  if (ordinary > 0) return add_ordinary(rows.slice(0, ordinary), forecasts, importances);

  const Rows record = rows.slice(0, 1);
  forecast_next(record, {forecasts, taus_.size()});
  *importances = 1;
  if (record.weight(0) == 0) return 1;
  // A tile is whitened as one, so it ends where units change.
  learn_waiting();
  if (detail::is_lost(learners_)) return 1;
  detail::settle_units(learners_, record, 0);
  std::vector<double> in_new_units(taus_.size());
  return add_ordinary(record, in_new_units.data(), importances);
}

void Forecaster::add(const Rows& rows, std::span<double> forecasts, std::span<double> importances) {
  rows.require_predictors(predictors_);
  const std::size_t levels = taus_.size();
  if (forecasts.empty() || importances.empty()) {
    const std::span<double> room = unwanted(rows.size() * (levels + 1));
    if (forecasts.empty()) forecasts = room.first(rows.size() * levels);
    if (importances.empty()) importances = room.last(rows.size());
  }
  if (forecasts.size() != rows.size() * levels || importances.size() != rows.size()) {
    throw std::invalid_argument("the room for forecasts or importances does not fit the records");
  }
  for (std::size_t i = 0; i < rows.size();) {
    if (warm()) {
      const std::size_t count = std::min(rows.size() - i, kLookAhead);
      i += add_warm(rows.slice(i, count), &forecasts[i * levels], &importances[i]);
      if (!detail::is_lost(learners_)) continue;
      learners_ = {};
    } else {
      forecast_next(rows.slice(i, 1), forecasts.subspan(i * levels, levels));
      importances[i++] = 1;
    }
    add_cold(rows.slice(i - 1, 1));
  }
}

void Forecaster::widen() {
  if (warm()) {
    learn_waiting();
    detail::widen(learners_);
    if (detail::is_lost(learners_)) learners_ = {};
  }
  for (std::size_t i = waiting_.size(); i > 0; --i) {
    waiting_.x.insert(waiting_.x.begin() + static_cast<std::ptrdiff_t>(i * predictors_), 0);
  }
  ++predictors_;
}

}  // namespace tauline
