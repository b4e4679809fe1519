#include "tauline/quantile_regressor.hpp"

namespace tauline {
namespace {

constexpr std::size_t kMaxWaiting = 24;

}  // namespace

QuantileRegressor::QuantileRegressor(std::size_t predictors, std::vector<double> taus,
                                     RegressionOptions options)
    : forecaster_(predictors, std::move(taus)),
      sample_(predictors, forecaster_.taus(), options),
      scores_(forecaster_.taus().size()) {}

void QuantileRegressor::add(const Rows& rows, std::span<double> forecasts) {
  rows.require_predictors(forecaster_.predictors());
  if (rows.size() == 1 && forecasts.empty()) {
    waiting_.append(rows);
    if (waiting_.size() == kMaxWaiting) flush();
    return;
  }
  flush();
  learn(rows, forecasts);
}

void QuantileRegressor::flush() {
  if (waiting_.size() > 0) learn(waiting(), {});
  waiting_.clear();
}

QuantileRegressor QuantileRegressor::flushed() const {
  QuantileRegressor copy = *this;
  copy.flush();
  return copy;
}

std::vector<double> QuantileRegressor::forecast(std::span<const double> x) const {
  if (waiting_.size() == 0) return forecaster_.forecast(x);
  thread_local Forecaster ahead;
  ahead = forecaster_;
  ahead.add(waiting());
  return ahead.forecast(x);
}

std::vector<ForecastScore> QuantileRegressor::scores() const {
  return waiting_.size() == 0 ? scores_ : flushed().scores_;
}

bool QuantileRegressor::operator==(const QuantileRegressor& other) const {
  const QuantileRegressor a = flushed();
  const QuantileRegressor b = other.flushed();
  return a.forecaster_ == b.forecaster_ && a.sample_ == b.sample_ && a.scores_ == b.scores_;
}

void QuantileRegressor::learn(const Rows& rows, std::span<double> forecasts) {
  thread_local std::vector<double> scratch;
  thread_local std::vector<double> importances;
  importances.resize(rows.size());
  if (forecasts.empty()) {
    scratch.resize(rows.size() * scores_.size());
    forecasts = scratch;
  }
  forecaster_.add(rows, forecasts, importances);
  sample_.add(rows, importances);
  ForecastScore::add(rows, taus(), forecasts, scores_);
}

void QuantileRegressor::merge(const QuantileRegressor& other) {
  const QuantileRegressor theirs = other.flushed();
  flush();
  sample_.merge(theirs.sample_);
  for (std::size_t l = 0; l < scores_.size(); ++l) scores_[l].merge(theirs.scores_[l]);
}

}  // namespace tauline
