#include "tauline/quantile_regressor.hpp"

namespace tauline {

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
  ForecastScore::add(rows, taus(), forecasts, scores_);
}

void QuantileRegressor::merge(const QuantileRegressor& other) {
  sample_.merge(other.sample_);
  for (std::size_t l = 0; l < scores_.size(); ++l) scores_[l].merge(other.scores_[l]);
}

}  // namespace tauline
