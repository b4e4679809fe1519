#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "tauline/detail/quantile_network.hpp"
#include "tauline/detail/support.hpp"
#include "tauline/row_sample.hpp"

namespace tauline {

/// Conditional quantiles that were fitted to a sample: the exact linear fit, unless a network does
/// better on records that it was not trained on.
class BaselineFit {
 public:
  /// The groups of stretches of records that a jackknife leaves out in turn.
  static constexpr std::size_t kGroups = 5;
  /// Stands in a sample for the time of a record that has none.
  static constexpr double kUnknownTime = -1e18;

  struct Options {
    /// Looks for daily and weekly patterns, if there are times. Otherwise it averages over them.
    bool use_times;
    std::optional<std::size_t> without_group;
  };

  /// `timed` says that the sample's last predictor is the local time. Empty if the sample is.
  [[nodiscard]] static std::optional<BaselineFit> of(const RowSample& sample, bool timed,
                                                     Options options);

  [[nodiscard]] bool linear() const { return !network_.trained(); }
  [[nodiscard]] bool has_time_pattern() const { return time_inputs_ > 0; }

  /// One value for each level, in order. `time` is in local seconds since 1970. Beyond the data the
  /// curve goes on straight; it does not turn negative if no y was.
  [[nodiscard]] std::vector<double> predict(std::span<const double> x, double time = 0) const;
  /// Whether no records were like this one, so that predict() is a guess.
  [[nodiscard]] bool extrapolates(std::span<const double> x) const { return !support_.contains(x); }
  /// Where nearly all values of a predictor lie.
  [[nodiscard]] Interval range(std::size_t predictor) const { return support_.range(predictor); }

 private:
  [[nodiscard]] std::vector<double> network_at(std::span<const double> x, double time) const;

  std::size_t predictors_ = 0;
  std::vector<std::vector<double>> lines_;  // By level: the intercept, then the slopes.
  detail::QuantileNetwork network_;
  std::size_t time_inputs_ = 0;
  detail::Support support_;
  double least_ = 0;
};

}  // namespace tauline
