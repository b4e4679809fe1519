#include "estimators/combination/autoregression.hpp"

#include <algorithm>
#include <cmath>

#include "estimators/combination/constants.hpp"

namespace tauline::detail {
namespace {

constexpr std::int64_t kSmoothedSlots = 3;  // On each side.
constexpr double kLongScaleRate = 0.002;
constexpr double kLeastScale = 1e-6;

/// How much larger than usual the errors in this slot are, shrunk towards 1.
double error_factor(const SeasonalProfile::Slot* slot, double prior) {
  if (slot == nullptr) return 1;
  const double periods = std::min<double>(slot->periods, 8);
  return ((periods * slot->error) + prior) / (periods + prior);
}

}  // namespace

void SeasonalAutoregression::Recent::add(double value, double slow_rate) {
  last = value;
  fast += std::max(combination::kFastRate, slow_rate) * (value - fast);
  slow += slow_rate * (value - slow);
}

SeasonalAutoregression::Prediction SeasonalAutoregression::predict(const Context& context) const {
  const SeasonalProfile::Slot* const hour = profiles_[0].at(context.time);
  const SeasonalProfile::Slot* const day = profiles_[1].at(context.time);
  const SeasonalProfile::Slot* const week = profiles_[2].at(context.time);
  Prediction out{.transform = transform_, .reference = transform_.forward(context.reference)};
  if (count_ == 0) {
    out.centre = out.reference;
    out.seasons.fill(out.reference);
    return out;
  }
  // A season that is not known yet stays level, so it adds nothing.
  const double daily = day != nullptr ? day->mean : seasons_[1].slow;
  out.seasons = {hour != nullptr ? hour->mean : seasons_[0].slow, daily,
                 week != nullptr ? week->mean : daily,
                 profiles_[1].smoothed(context.time, kSmoothedSlots).value_or(daily),
                 day != nullptr ? transform_.forward(context.day_earlier) : seasons_[4].last};

  // Every input is a difference, so a shift in the level of y changes none.
  double* input = out.inputs.data();
  for (const double guess :
       {values_.last, previous_, values_.fast, values_.slow, transform_.forward(context.median),
        day != nullptr ? daily : out.reference})
    *input++ = guess - out.reference;
  for (std::size_t s = 0; s < out.seasons.size(); ++s) {
    *input++ = out.seasons[s] - seasons_[s].last;
    if (s < 4) *input++ = out.seasons[s] - seasons_[s].slow;
    if (s < 3) *input++ = out.seasons[s] - seasons_[s].fast;
  }
  out.centre = out.reference + regression_.predict(out.inputs);
  out.recent_scale =
      kLeastScale + (((combination::kFastScaleWeight * scales_[0]) + scales_[1] +
                      (combination::kLongScaleWeight * scales_[2])) /
                     (combination::kFastScaleWeight + 1 + combination::kLongScaleWeight));
  const auto steps = [&](std::size_t s, const SeasonalProfile::Slot* slot) {
    return slot != nullptr && slot->periods > 1 &&
           std::abs(out.seasons[s] - seasons_[s].last) >
               combination::kSeasonalStep * std::max<double>(scales_[1], slot->deviation);
  };
  out.at_step = steps(1, day) || steps(2, week);
  out.scale = out.recent_scale * error_factor(hour, combination::kHourErrorPrior) *
              error_factor(day, combination::kDayErrorPrior);
  return out;
}

double SeasonalAutoregression::quantile(const Prediction& prediction, double tau) const {
  return prediction.transform.inverse(prediction.centre +
                                      (prediction.scale * errors_.quantile(tau)));
}

void SeasonalAutoregression::learn(const Prediction& prediction, std::int64_t time, double y,
                                   std::size_t window) {
  const double target = prediction.transform.forward(y);
  const double value = transform_.from(prediction.transform, target);
  const double error = target - prediction.centre;
  const double scale = prediction.recent_scale;
  ++count_;
  regression_.add(prediction.inputs, target - prediction.reference, scale);
  errors_.add(error / prediction.scale, window);
  update_scales(std::abs(error), combination::kErrorClip * scale);
  const double relative_error = std::min(std::abs(error) / scale, combination::kErrorClip);
  for (SeasonalProfile& profile : profiles_) profile.add(time, value, relative_error);

  const double slow_rate = std::max(combination::kSlowRate, 1 / static_cast<double>(count_));
  previous_ = count_ == 1 ? value : values_.last;
  values_.add(value, slow_rate);
  for (std::size_t s = 0; s < seasons_.size(); ++s)
    seasons_[s].add(transform_.from(prediction.transform, prediction.seasons[s]), slow_rate);
}

void SeasonalAutoregression::update_scales(double size, double limit) {
  const double least_rate = 1 / static_cast<double>(count_ + 1);
  auto& [fast, slow, longest] = scales_;
  fast += combination::kFastScaleRate * (size - fast);
  slow += std::max(combination::kSlowScaleRate, least_rate) * (std::min(size, limit) - slow);
  longest += std::max(kLongScaleRate, least_rate) * (std::min(size, 4 * limit) - longest);
}

void SeasonalAutoregression::set_transform(const AsinhTransform& transform) {
  const auto convert = [&](double z) { return transform.from(transform_, z); };
  const auto convert_all = [&convert](Recent& recent) {
    recent = {convert(recent.last), convert(recent.fast), convert(recent.slow)};
  };
  if (count_ > 0) {
    for (double& scale : scales_)
      scale = (convert(values_.slow + scale) - convert(values_.slow - scale)) / 2;
    for (SeasonalProfile& profile : profiles_) profile.transform(convert);
    std::ranges::for_each(seasons_, convert_all);
    convert_all(values_);
    previous_ = convert(previous_);
  }
  transform_ = transform;
}

void SeasonalAutoregression::set_resolution(std::int64_t seconds) {
  profiles_ = {SeasonalProfile(kHourPeriod, seconds, combination::kHourRate),
               SeasonalProfile(kDayPeriod, seconds, combination::kDayRate),
               SeasonalProfile(kWeekPeriod, seconds, combination::kWeekRate)};
}

void SeasonalAutoregression::take_profiles(SeasonalAutoregression&& other) {
  other.set_transform(transform_);
  profiles_ = std::move(other).profiles_;
}

}  // namespace tauline::detail
