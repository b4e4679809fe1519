#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "estimators/combination/autoregression.hpp"
#include "estimators/combination/member_weights.hpp"
#include "estimators/combination/nearest_neighbours.hpp"
#include "tauline/detail/bounds.hpp"

namespace tauline::detail {

/// Combines a Forecaster's forecast with naive rules, nearest neighbours and two seasonal
/// autoregressions. It is much slower than a Forecaster, and better where y has seasons, spikes or
/// distinct states. A record may be learned long after it was forecast; the members are then
/// calibrated for that delay.
class Combination {
 public:
  static constexpr std::size_t kLongestWindow = 500;

  /// The forecast of one record, with what is needed to learn from it.
  struct Forecast {
    std::vector<double> levels;    ///< Finite and in order.
    std::vector<Members> members;  ///< For each level; none while y has been constant.
    std::array<SeasonalAutoregression::Prediction, 2> predictions;
    NearestNeighbours::Point point{};
    std::int64_t time = 0;
    double last = 0;
    double day_earlier = 0;
    double weekly = 0;
    void serialize(auto& archive) {
      archive(levels, members, predictions, point, time, last, day_earlier, weekly);
    }
  };

  Combination() = default;
  /// `bounds` are those of the records so far.
  Combination(std::span<const double> taus, const Bounds& bounds);

  /// `time` is local, in seconds. `linear` is the Forecaster's, and must be finite.
  void forecast(std::int64_t time, std::span<const double> linear, Forecast& out) const;
  /// The weight must be positive. `overlap` counts the records forecast since this one.
  void learn(const Forecast& forecast, double y, double weight, std::size_t overlap = 0);

  /// Turns the seasons on, for records about this many seconds apart.
  void set_spacing(double seconds);
  /// Call when the Forecaster gains a predictor.
  void add_predictors() { bounds_.add_predictors(); }
  /// How many recent records the members keep, up to kLongestWindow.
  void set_window(std::size_t records) { window_ = records; }

  void serialize(auto& archive) {
    std::apply(archive, autoregressions_);
    archive(weights_, step_weights_, neighbours_, values_, changes_, daily_changes_, weekly_errors_,
            last_day_, bounds_, last_, unit_, mean_weight_, count_, repeats_, next_burst_, calm_,
            window_, resolution_, before_burst_);
  }

 private:
  [[nodiscard]] auto& weights_for(this auto& self, const Forecast& forecast) {
    return forecast.predictions[1].at_step ? self.step_weights_ : self.weights_;
  }
  [[nodiscard]] Members members_at(double tau, double linear, double neighbours,
                                   const Forecast& forecast) const;
  void constrain(Forecast& forecast) const;
  /// How far y is beyond the recent values and every member's forecast, in ranges of the former.
  [[nodiscard]] double surprise(const Forecast& forecast, double y) const;
  /// Returns y, limited if it begins an isolated burst.
  double follow_burst(const Forecast& forecast, double y);
  void undo_burst();
  void update_transforms();

  std::vector<MemberWeights> weights_;       // For each level.
  std::vector<MemberWeights> step_weights_;  // The same, for records at a seasonal step.
  std::array<SeasonalAutoregression, 2> autoregressions_;  // With a strong and a mild transform.
  NearestNeighbours neighbours_;                           // On the strong one.
  SlidingQuantiles values_;
  SlidingQuantiles changes_;
  SlidingQuantiles daily_changes_;
  SlidingQuantiles weekly_errors_;
  SeasonalProfile last_day_;
  Bounds bounds_;
  double last_ = 0;
  double unit_ = 0;  // Zero until y has varied.
  double mean_weight_ = 0;
  std::uint64_t count_ = 0;
  std::uint64_t repeats_ = 0;     // Consecutive records whose y equals the one before.
  std::uint64_t next_burst_ = 0;  // The count from which a burst is isolated.
  std::uint64_t calm_ = 0;        // Consecutive records within the range from before the burst.
  std::size_t window_ = kLongestWindow;
  std::int64_t resolution_ = 0;
  std::vector<Combination> before_burst_;  // One state while a burst may yet be undone.
};

}  // namespace tauline::detail
