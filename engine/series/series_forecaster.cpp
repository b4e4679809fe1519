#include "series/series_forecaster.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <ratio>

namespace tauline {
namespace {

using detail::Combination;

// In seconds. Closer records change so little from one to the next that following them does as well
// as seasons would.
constexpr double kSeasonalSpacing = 9;
constexpr double kSparseSpacing = 120;
constexpr double kDenseSpacing = 0.5;
constexpr double kEarlySpan = 6 * 3600;
constexpr double kMatureSpan = 2 * 86'400;

// The records before a trial. Residuals look correlated for as long as slopes are being learned,
// and a log of requests seldom gains.
constexpr std::uint64_t kFirstTrial = 64;
constexpr std::uint64_t kFirstTrialWithSlopes = 4096;
constexpr std::uint64_t kFirstTrialOfRequests = 131'072;

constexpr std::size_t kShortestWindow = 96;
constexpr double kFullWindowRecords = 2048;
constexpr std::uint64_t kMostRecordsPerReview = 256;

/// Reviews come after records 1, 2, 4 and so on, and then at fixed steps.
std::uint64_t next_review(std::uint64_t count) {
  return count < kMostRecordsPerReview
             ? std::bit_ceil(count + 1)
             : count + kMostRecordsPerReview - (count % kMostRecordsPerReview);
}

/// Arrival times serve windows and horizons, but only a time column or a horizon brings seasons.
bool follows_time(const Plan& plan) { return plan.time || plan.model.horizon.count() > 0; }

std::int64_t local_seconds(const Plan& plan, std::int64_t time) {
  return plan.local_time(time) / std::nano::den;
}

}  // namespace

void SeriesForecaster::add(const Plan& plan, const Rows& rows, std::span<const std::int64_t> times,
                           std::span<double> forecasts, std::span<double> importances,
                           std::span<const double> extra) {
  const Rows all = with_extra(rows, extra);
  const bool ahead = plan.model.horizon.count() > 0;
  const bool timed = follows_time(plan);
  const std::size_t levels = linear_.taus().size();
  if (ahead) std::ranges::fill(importances, 1);
  for (std::size_t first = 0, size = 0; first < all.size(); first += size) {
    const std::uint64_t due = next_review(count_);
    size = std::min<std::size_t>(all.size() - first, due - count_);
    const Rows part = all.slice(first, size);
    const auto part_times = timed ? times.subspan(first, size) : std::span<const std::int64_t>();
    const auto part_forecasts = forecasts.subspan(first * levels, size * levels);
    if (ahead) {
      forecast_ahead(plan, part, part_times, part_forecasts);
    } else {
      linear_.add(part, part_forecasts, importances.subspan(first, size));
      if (combination_) combine(plan, part, part_times, part_forecasts);
    }
    count_ += size;
    if (count_ < due) break;
    if (timed) spacing_.observe(count_, part_times.back());
    review(plan);
  }
  if (timed) {
    const double step = std::clamp(spacing_.seconds(), 0.0, 1e7);
    next_time_ = ahead ? local_seconds(plan, times.back() + plan.model.horizon.count())
                       : local_seconds(plan, times.back() + std::llround(step * 1e9));
  }
}

void SeriesForecaster::restart_with_extra(const Rows& rows, std::span<const double> extra) {
  if (extra.empty()) return;
  extra_column_ = rows.predictors();
  extra_count_ = extra.size() / rows.size();
  linear_ = Forecaster(extra_column_ + extra_count_, linear_.taus());
  linear_.add(with_extra(rows, extra));
}

Rows SeriesForecaster::with_extra(const Rows& rows, std::span<const double> extra) const {
  if (!has_extra()) return rows;
  thread_local std::vector<double> buffer;
  const std::size_t size = rows.size();
  const std::size_t stride = size | 8U;  // Not a large power of two, which would crowd the cache.
  const std::size_t columns = extra_count_;
  buffer.resize(linear_.predictors() * stride);
  for (std::size_t j = 0; j < rows.predictors(); ++j) {
    double* const column = &buffer[(j < extra_column_ ? j : j + columns) * stride];
    for (std::size_t i = 0; i < size; ++i) column[i] = rows.x(i, j);
  }
  for (std::size_t j = 0; j < columns; ++j) {
    double* const column = &buffer[(extra_column_ + j) * stride];
    for (std::size_t i = 0; i < size; ++i) column[i] = extra[(i * columns) + j];
  }
  return {buffer.data(), linear_.predictors(), 1, stride, rows.y(), rows.weights()};
}

void SeriesForecaster::combine(const Plan& plan, const Rows& rows,
                               std::span<const std::int64_t> times, std::span<double> forecasts) {
  Combination& combination = combination_->edit();
  const std::span<const double> taus = linear_.taus();
  thread_local Combination::Forecast combined;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::span<double> levels = forecasts.subspan(i * taus.size(), taus.size());
    if (std::isnan(levels.front())) continue;
    combination.forecast(times.empty() ? 0 : local_seconds(plan, times[i]), levels, combined);
    if (rows.weight(i) > 0) {
      trials_.score(taus, levels, combined.levels, rows.y()[i], rows.weight(i));
      combination.learn(combined, rows.y()[i], rows.weight(i));
    }
    std::ranges::copy(combined.levels, levels.begin());
  }
}

void SeriesForecaster::forecast_ahead(const Plan& plan, const Rows& rows,
                                      std::span<const std::int64_t> times,
                                      std::span<double> forecasts) {
  if (!queue_) {
    queue_.emplace();
    combination_.emplace(Combination(linear_.taus(), linear_.bounds()));
  }
  HorizonQueue& queue = queue_->edit();
  const std::size_t levels = linear_.taus().size();
  std::ranges::fill(forecasts, std::numeric_limits<double>::quiet_NaN());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    HorizonQueue::Record record{times[i], std::vector<double>(rows.predictors()), rows.y()[i],
                                rows.weight(i)};
    for (std::size_t j = 0; j < record.x.size(); ++j) record.x[j] = rows.x(i, j);
    record.forecast.time = local_seconds(plan, record.time);
    const bool in_time = queue.release(record.time, plan.model.horizon.count(),
                                       [this](const HorizonQueue::Record& old) { learn(old); });
    const std::vector<double> linear = in_time ? linear_.forecast(record.x) : std::vector<double>();
    if (!linear.empty()) {
      (*combination_)->forecast(record.forecast.time, linear, record.forecast);
      std::ranges::copy(record.forecast.levels, &forecasts[i * levels]);
    }
    if (record.weight > 0) queue.add(std::move(record));
  }
}

void SeriesForecaster::learn(const HorizonQueue::Record& record) {
  linear_.add(record.x, record.y, record.weight);
  combination_->edit().learn(record.forecast, record.y, record.weight, (*queue_)->waiting().size());
}

bool SeriesForecaster::is_seasonal() const {
  if (seasonal_) return 2 * spacing_.seconds() >= kSeasonalSpacing;
  const bool metric = spacing_.regular() || spacing_.seconds() >= kSparseSpacing;
  return spacing_.seconds() >= kSeasonalSpacing &&
         spacing_.span() >= (metric ? kEarlySpan : kMatureSpan);
}

bool SeriesForecaster::deserves_trial(const Plan& plan) const {
  const bool requests =
      follows_time(plan) && (!spacing_.regular() || spacing_.seconds() < kDenseSpacing);
  if (!trials_.may_begin(count_) || count_ < (requests ? kFirstTrialOfRequests : kFirstTrial))
    return false;
  const bool slopes_known = linear_.predictors() == 0 || count_ >= kFirstTrialWithSlopes;
  return linear_.outliers_cluster() || (slopes_known && linear_.residuals_are_correlated());
}

void SeriesForecaster::review(const Plan& plan) {
  const bool ahead = plan.model.horizon.count() > 0;
  seasonal_ = is_seasonal();
  if (!combination_) {
    if (!seasonal_ && !deserves_trial(plan)) return;
    combination_.emplace(Combination(linear_.taus(), linear_.bounds()));
    trials_.begin(count_, linear_.taus().size());
  } else if (!ahead && !trials_.review(count_) && !seasonal_) {
    return combination_.reset();
  }
  Combination& combination = combination_->edit();
  if (seasonal_ || (ahead && count_ >= 8)) combination.set_spacing(spacing_.seconds());
  // A young series keeps short windows, so that many such keys take little memory.
  const double maturity =
      std::max(spacing_.span() / kMatureSpan, static_cast<double>(count_) / kFullWindowRecords);
  const double window = ahead ? 1 : std::min(maturity, 1.0);
  combination.set_window(
      std::max(kShortestWindow, static_cast<std::size_t>(window * Combination::kLongestWindow)));
}

std::vector<double> SeriesForecaster::forecast(std::span<const double> x,
                                               std::span<const double> extra) const {
  std::vector<double> all(x.begin(), x.end());
  all.insert_range(all.begin() + static_cast<std::ptrdiff_t>(extra_column_), extra);
  if (!queue_) return forecast_next(all);
  SeriesForecaster caught_up = *this;
  for (const HorizonQueue::Record& record : (*queue_)->waiting()) caught_up.learn(record);
  return caught_up.forecast_next(all);
}

std::vector<double> SeriesForecaster::forecast_next(std::span<const double> x) const {
  std::vector<double> linear = linear_.forecast(x);
  if (!combination_ || linear.empty()) return linear;
  Combination::Forecast combined;
  (*combination_)->forecast(next_time_, linear, combined);
  return std::move(combined.levels);
}

void SeriesForecaster::widen() {
  linear_.widen();
  if (combination_) combination_->edit().add_predictors();
  if (queue_) queue_->edit().widen();
}

}  // namespace tauline
