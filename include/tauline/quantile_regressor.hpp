#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tauline/forecast_score.hpp"
#include "tauline/forecaster.hpp"
#include "tauline/row_sample.hpp"

namespace tauline {

/// Streaming quantile regression at several levels, with nothing to tune. It answers two questions:
/// forecast() says where the next y will fall, and fit() how y has depended on x over all records.
class QuantileRegressor {
 public:
  /// Throws std::invalid_argument on a bad level or option. Levels are kept in rising order.
  explicit QuantileRegressor(std::size_t predictors = 0, std::vector<double> taus = {0.1, 0.5, 0.9},
                             RegressionOptions options = {});

  [[nodiscard]] const std::vector<double>& taus() const { return forecaster_.taus(); }

  void add(std::span<const double> x, double y, double weight = 1) {
    add(Rows::by_row(x, {&y, 1}, {&weight, 1}));
  }
  /// Forecasts and scores each record, then learns it. If given, `forecasts` gets the levels of
  /// one record after another, NaN where there was none.
  void add(const Rows& rows, std::span<double> forecasts = {});

  /// Adds the other's records to the coefficients and scores. Forecasts stay this one's own.
  void merge(const QuantileRegressor& other);

  /// One value for each level, in order; empty until a record has been added.
  [[nodiscard]] std::vector<double> forecast(std::span<const double> x) const;
  /// One fit for each level; empty until a record has been added. This solves a linear program of
  /// some thousand rows, so it is for a report and not for every record.
  [[nodiscard]] std::vector<QuantileFit> fit() const { return flushed().sample_.fit().levels; }
  /// One score for each level.
  [[nodiscard]] std::vector<ForecastScore> scores() const;

  bool operator==(const QuantileRegressor& other) const;
  void serialize(auto& archive) { archive(forecaster_, sample_, scores_, waiting_); }

 private:
  void learn(const Rows& rows, std::span<double> forecasts);
  void flush();
  [[nodiscard]] QuantileRegressor flushed() const;
  [[nodiscard]] Rows waiting() const { return waiting_.rows(forecaster_.predictors()); }

  Forecaster forecaster_;
  RowSample sample_;
  std::vector<ForecastScore> scores_;
  detail::WaitingRows waiting_;  // Records that come singly are learned some at a time.
};

}  // namespace tauline
