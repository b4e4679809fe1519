#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "estimators/combination/huber_regression.hpp"
#include "estimators/combination/seasonal_profile.hpp"
#include "estimators/combination/sliding_quantiles.hpp"
#include "estimators/combination/transform.hpp"

namespace tauline::detail {

/// Forecasts a transform of y as a centre plus a scale times a quantile of the recent scaled
/// errors. The centre corrects a reference forecast by a regression on recent values and on the
/// hourly, daily and weekly profiles.
class SeasonalAutoregression {
 public:
  /// The profiles' means at one time: hourly, daily, weekly and smoothed daily; then the value a
  /// day earlier.
  using Seasons = std::array<double, 5>;

  /// What is known of a record besides its past, in the units of y.
  struct Context {
    std::int64_t time;  ///< Local, in seconds.
    double reference;
    double median;  ///< Of recent values.
    double day_earlier;
  };
  /// The forecast of one record, on the scale of `transform`.
  struct Prediction {
    AsinhTransform transform;
    HuberRegression::Inputs inputs{};
    Seasons seasons{};
    double reference = 0;
    double centre = 0;
    double recent_scale = 1;
    bool at_step = false;  ///< The daily or weekly profile changes sharply here.
    double scale = 1;      ///< The recent one, adjusted for the time of hour and day.
    /// The weekly profile in the units of y, or the daily one until there is a weekly.
    [[nodiscard]] double weekly() const { return transform.inverse(seasons[2]); }
    void serialize(auto& archive) {
      archive(transform, inputs, seasons, reference, centre, recent_scale, at_step, scale);
    }
  };

  [[nodiscard]] Prediction predict(const Context& context) const;
  /// In the units of y.
  [[nodiscard]] double quantile(const Prediction& prediction, double tau) const;
  /// `window` is the number of errors to keep.
  void learn(const Prediction& prediction, std::int64_t time, double y, std::size_t window);

  [[nodiscard]] const AsinhTransform& transform() const { return transform_; }
  /// The last value and its fast running mean, transformed.
  [[nodiscard]] double last() const { return values_.last; }
  [[nodiscard]] double recent_mean() const { return values_.fast; }

  void set_transform(const AsinhTransform& transform);
  /// Starts the profiles anew, with slots at least this many seconds wide.
  void set_resolution(std::int64_t seconds);
  void take_profiles(SeasonalAutoregression&& other);

  void serialize(auto& archive) {
    std::apply(archive, profiles_);
    archive(transform_, regression_, errors_, values_, seasons_, previous_, scales_, count_);
  }

 private:
  /// The last of a sequence of values, and two running means.
  struct Recent {
    void add(double value, double slow_rate);
    void serialize(auto& archive) { archive(last, fast, slow); }
    double last = 0;
    double fast = 0;
    double slow = 0;
  };

  void update_scales(double size, double limit);

  AsinhTransform transform_;
  HuberRegression regression_;
  std::array<SeasonalProfile, 3> profiles_;  // Hourly, daily and weekly.
  SlidingQuantiles errors_;
  Recent values_;
  std::array<Recent, std::tuple_size_v<Seasons>> seasons_;
  double previous_ = 0;
  std::array<double, 3> scales_ = {0.1, 0.1, 0.1};  // Fast, slow and long.
  std::uint64_t count_ = 0;
};

}  // namespace tauline::detail
