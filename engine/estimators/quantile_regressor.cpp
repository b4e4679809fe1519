#include "tauline/quantile_regressor.hpp"

#include <cmath>

namespace tauline {

void score_forecasts(const Rows& rows, std::span<const double> taus,
                     std::span<const double> forecasts, std::span<ForecastScore> scores) {
  for (std::size_t l = 0; l < taus.size(); ++l) {
    ForecastScore score = scores[l];
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double forecast = forecasts[(i * taus.size()) + l];
      if (!std::isnan(forecast)) score.add(taus[l], forecast, rows.y()[i], rows.weight(i));
    }
    scores[l] = score;
  }
}

QuantileRegressor::QuantileRegressor(std::size_t predictors, std::vector<double> taus,
                                     RegressionOptions options)
    : forecaster_(predictors, std::move(taus)),
      sample_(predictors, forecaster_.taus(), options),
      scores_(forecaster_.taus().size()) {}

void QuantileRegressor::add(const Rows& rows, std::span<double> forecasts) {
  thread_local std::vector<double> unwanted;
  thread_local std::vector<double> importances;
  importances.resize(rows.size());
  if (forecasts.empty()) {
    unwanted.resize(rows.size() * scores_.size());
    forecasts = unwanted;
  }
  forecaster_.add(rows, forecasts, importances);
  sample_.add(rows, importances);
  score_forecasts(rows, taus(), forecasts, scores_);
}

void QuantileRegressor::merge(const QuantileRegressor& other) {
  sample_.merge(other.sample_);
  for (std::size_t l = 0; l < scores_.size(); ++l) scores_[l].merge(other.scores_[l]);
}

}  // namespace tauline
