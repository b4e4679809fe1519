#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "estimators/combination/combination.hpp"
#include "formula/plan.hpp"
#include "series/combination_trials.hpp"
#include "series/horizon_queue.hpp"
#include "series/spacing.hpp"
#include "tauline/detail/shared.hpp"
#include "tauline/forecaster.hpp"

namespace tauline {

/// Forecasts the records of one series, at the model's horizon. A Forecaster takes every record; a
/// Combination builds on it where the series may have seasons, or where it proves better. Results
/// do not depend on how records were cut into runs.
class SeriesForecaster {
 public:
  SeriesForecaster() = default;
  explicit SeriesForecaster(Forecaster linear) : linear_(std::move(linear)) {}

  /// Without the extra ones.
  [[nodiscard]] std::size_t predictors() const { return linear_.predictors() - extra_count_; }

  /// Forecasts each record, then learns it. `forecasts` and `importances` are filled as by
  /// Forecaster::add(). `times` may be empty if the model has no use for time.
  ///
  /// `extra` holds the predictors that restart_with_extra() has added, one record after another.
  void add(const Plan& plan, const Rows& rows, std::span<const std::int64_t> times,
           std::span<double> forecasts, std::span<double> importances,
           std::span<const double> extra = {});

  /// Starts the Forecaster afresh on past records, with further predictors. That learns them far
  /// sooner than adding them to one that has settled. Not for a model with a horizon.
  void restart_with_extra(const Rows& rows, std::span<const double> extra);
  [[nodiscard]] bool has_extra() const { return extra_count_ > 0; }

  /// The forecast of the next record, or with a horizon of one that far after the last. Empty
  /// until a record has been added.
  [[nodiscard]] std::vector<double> forecast(std::span<const double> x,
                                             std::span<const double> extra = {}) const;

  /// Appends a predictor that has been zero so far.
  void widen();

  void serialize(auto& archive) {
    archive(linear_, combination_, queue_, trials_, spacing_, seasonal_, count_, next_time_,
            extra_column_, extra_count_);
  }

 private:
  /// The result views a buffer of the thread, until the next call.
  [[nodiscard]] Rows with_extra(const Rows& rows, std::span<const double> extra) const;
  void combine(const Plan& plan, const Rows& rows, std::span<const std::int64_t> times,
               std::span<double> forecasts);
  void forecast_ahead(const Plan& plan, const Rows& rows, std::span<const std::int64_t> times,
                      std::span<double> forecasts);
  void learn(const HorizonQueue::Record& record);
  [[nodiscard]] std::vector<double> forecast_next(std::span<const double> x) const;
  [[nodiscard]] bool is_seasonal() const;
  [[nodiscard]] bool deserves_trial(const Plan& plan) const;
  /// Starts, adjusts or ends the combination.
  void review(const Plan& plan);

  Forecaster linear_;
  std::optional<detail::Shared<detail::Combination>> combination_;
  std::optional<detail::Shared<HorizonQueue>> queue_;
  CombinationTrials trials_;
  Spacing spacing_;
  bool seasonal_ = false;  // The combination then runs whatever it gains.
  std::uint64_t count_ = 0;
  std::int64_t next_time_ = 0;    // What forecast() is for: local, in seconds.
  std::size_t extra_column_ = 0;  // The first of them among the Forecaster's predictors.
  std::size_t extra_count_ = 0;
};

}  // namespace tauline
