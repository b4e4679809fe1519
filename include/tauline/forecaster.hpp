#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tauline/detail/forecaster_state.hpp"
#include "tauline/detail/waiting_rows.hpp"
#include "tauline/rows.hpp"

namespace tauline {

/// Forecasts where the next y will fall, at several levels, by stochastic subgradient steps on the
/// pinball loss. It needs no learning rate and no scaling, follows drift, is calibrated, and its
/// levels never cross or leave the bounds that y has always kept. Results do not depend on how
/// records were cut into batches.
class Forecaster {
 public:
  /// Throws std::invalid_argument on a bad level. The levels are kept in rising order.
  explicit Forecaster(std::size_t predictors = 0, std::vector<double> taus = {0.1, 0.5, 0.9});

  [[nodiscard]] std::size_t predictors() const { return predictors_; }
  [[nodiscard]] const std::vector<double>& taus() const { return taus_; }

  /// The forecast of the next record at each level; empty until a record has been added.
  [[nodiscard]] std::vector<double> forecast(std::span<const double> x) const;

  void add(std::span<const double> x, double y, double weight = 1) {
    add(Rows::by_row(x, {&y, 1}, {&weight, 1}));
  }
  /// Forecasts each record, then learns it. If given, `forecasts` gets the levels of one record
  /// after another (NaN where there was none), and `importances` how much each record has to say
  /// about the coefficients, about 1 on average.
  void add(const Rows& rows, std::span<double> forecasts = {}, std::span<double> importances = {});

  /// Appends a predictor that has been zero so far.
  void widen();

  /// Two signs that y depends on its own past, which a non-linear model may then use better.
  [[nodiscard]] bool outliers_cluster() const;
  [[nodiscard]] bool residuals_are_correlated() const;
  /// For a forecast that builds on this one.
  [[nodiscard]] detail::Bounds bounds() const;

  bool operator==(const Forecaster&) const = default;
  void serialize(auto& archive) { archive(predictors_, taus_, waiting_, state_); }

 private:
  [[nodiscard]] bool warm() const { return !state_.ensembles.empty(); }
  void forecast_next(const Rows& record, std::span<double> forecasts) const;
  void add_to_warm_up(const Rows& record);
  void start();
  /// Each takes some of the first records, and returns how many.
  std::size_t add_warm(const Rows& rows, double* forecasts, double* importances);
  /// The records must have positive weights, and no near-constant predictor may vary in them.
  std::size_t add_in_tiles(const Rows& rows, double* forecasts, double* importances);
  void learn_waiting();

  std::size_t predictors_;
  std::vector<double> taus_;
  // During the warm-up, the records whose medians will set the units. After it, the records of an
  // incomplete tile, so that results do not depend on where batches end.
  detail::WaitingRows waiting_;
  detail::ForecasterState state_;
};

}  // namespace tauline
