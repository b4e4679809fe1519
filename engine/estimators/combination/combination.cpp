#include "estimators/combination/combination.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "estimators/combination/constants.hpp"
#include "estimators/forecaster/hyperparameters.hpp"
#include "tauline/levels.hpp"

namespace tauline::detail {
namespace {

constexpr std::uint64_t kRecordsBeforeTransforms = 8;
constexpr std::uint64_t kRecordsPerTransform = 256;
constexpr std::uint64_t kRecordsBeforeCombining = 24;  // Until then the linear forecast stands.
constexpr std::uint64_t kRecordsBeforeBursts = 128;
constexpr std::uint64_t kCalmRecords = 64;  // A burst is over after these.
constexpr double kSettledDistance = 0.25;   // In ranges of the recent values.

}  // namespace

Combination::Combination(std::span<const double> taus, const Bounds& bounds)
    : weights_(taus.begin(), taus.end()), step_weights_(weights_), bounds_(bounds) {}

void Combination::set_spacing(double seconds) {
  std::int64_t resolution = 60;
  for (const std::int64_t width : {120, 300, 600, 900, 1800, 3600}) {
    if (static_cast<double>(width) <= 1.25 * seconds) resolution = width;
  }
  // Fine slots serve sparse records too, so only a much closer spacing is worth a new start.
  if (resolution_ != 0 && 4 * resolution > resolution_) return;
  resolution_ = resolution;
  for (SeasonalAutoregression& each : autoregressions_) each.set_resolution(resolution);
  last_day_ = SeasonalProfile(kDayPeriod, resolution, 1);
  before_burst_.clear();
}

void Combination::forecast(std::int64_t time, std::span<const double> linear, Forecast& out) const {
  out.levels.assign(linear.begin(), linear.end());
  out.members.clear();
  out.time = time;
  if (unit_ == 0) return;
  const SeasonalProfile::Slot* const yesterday = last_day_.at(time);
  out.last = last_;
  out.day_earlier = yesterday != nullptr ? yesterday->mean : last_;
  const auto middle = std::ranges::min_element(
      weights_, {}, [](const MemberWeights& level) { return std::abs(level.tau() - 0.5); });
  const SeasonalAutoregression::Context context{
      time, linear[static_cast<std::size_t>(middle - weights_.begin())], values_.quantile(0.5),
      out.day_earlier};
  out.predictions = {autoregressions_[0].predict(context), autoregressions_[1].predict(context)};
  out.weekly = out.predictions[1].weekly();

  const SeasonalAutoregression& strong = autoregressions_[0];
  out.point = {strong.last(), strong.recent_mean(), clip(out.predictions[0].centre, 1e3)};
  const std::vector<MemberWeights>& weights = weights_for(out);
  thread_local std::vector<double> taus;
  taus.resize(linear.size());
  std::ranges::transform(weights, taus.begin(), &MemberWeights::adjusted_tau);
  const double range = strong.transform().forward(values_.quantile(0.98)) -
                       strong.transform().forward(values_.quantile(0.02));
  if (!neighbours_.empty()) neighbours_.quantiles(out.point, range, taus, out.levels);
  for (std::size_t l = 0; l < linear.size(); ++l) {
    out.members.push_back(members_at(taus[l], linear[l], out.levels[l], out));
    out.levels[l] = count_ < kRecordsBeforeCombining
                        ? linear[l]
                        : weights[l].combine(out.members.back(), unit_);
  }
  constrain(out);
}

Members Combination::members_at(double tau, double linear, double neighbours,
                                const Forecast& forecast) const {
  Members members{linear,
                  values_.quantile(tau),
                  saturate(forecast.last + changes_.quantile(tau)),
                  saturate(forecast.day_earlier + daily_changes_.quantile(tau)),
                  saturate(forecast.weekly + weekly_errors_.quantile(tau)),
                  neighbours};
  if (!bounds_.has_predictors()) {  // Only they could justify a forecast far from the naive ones.
    const double reach = combination::kLinearMargin * saturate(values_.largest() - values_.least());
    const auto naive = std::minmax({members[member::kRecentValues], members[member::kLastValue],
                                    members[member::kDayEarlier], members[member::kWeekly]});
    linear = members[member::kLinear] = clamp(linear, naive.first - reach, naive.second + reach);
  }
  // An error that is moderate in logarithms can be vast in y, so the other members set limits.
  const auto [least, most] = std::ranges::minmax(std::span(members).first(member::kNeighbours));
  const double low = values_.quantile(0.01);
  const double high = values_.quantile(0.99);
  const double margin = combination::kRangeMargin * saturate(high - low);
  for (std::size_t a = 0; a < autoregressions_.size(); ++a) {
    members[member::kAutoregressions + a] =
        clamp(autoregressions_[a].quantile(forecast.predictions[a], tau),
              std::min(least, low) - margin, std::max(most, high) + margin);
  }
  // The linear forecast knows where the predictors lift a bound.
  const double lowest =
      std::min(bounds_.lowest(), std::max(linear, 0 - bounds_.lower.sign_limit()));
  const double highest = std::max(bounds_.highest(), std::min(linear, bounds_.upper.sign_limit()));
  for (double& each : members) each = clamp(each, lowest, highest);
  return members;
}

void Combination::constrain(Forecast& forecast) const {
  const bool settled = static_cast<double>(repeats_) >= hyperparameters::kSettledRun;
  const double reach = kSettledDistance * saturate(values_.largest() - values_.least());
  for (std::size_t l = 0; l < weights_.size(); ++l) {
    double& level = forecast.levels[l];
    // Round-off must not carry a mean past its members, which keep the bounds.
    const auto [least, most] = std::ranges::minmax(forecast.members[l]);
    level = clamp(level, least, most);
    if (!settled || std::abs(level - last_) > reach) continue;
    if (weights_[l].tau() <= 0.5) level = std::min(level, last_);
    if (weights_[l].tau() >= 0.5) level = std::max(level, last_);
  }
  std::ranges::sort(forecast.levels);
}

void Combination::learn(const Forecast& forecast, double y, double weight, std::size_t overlap) {
  bounds_.add(y);
  const double value = follow_burst(forecast, y);
  ++count_;
  const double most = hyperparameters::kMaxRelativeWeight;
  mean_weight_ =
      count_ == 1 ? weight : std::lerp(mean_weight_, std::min(weight, most * mean_weight_), 0.01);
  if (!forecast.members.empty()) {
    const double relative = std::min(weight / mean_weight_, most);
    const double range = std::max(values_.largest(), value) - std::min(values_.least(), value);
    const double independent =
        relative / (1 + (static_cast<double>(overlap) / combination::kIndependentOverlap));
    for (std::size_t l = 0; l < weights_.size(); ++l) {
      MemberWeights& level = weights_for(forecast)[l];
      level.learn(forecast.members[l], forecast.levels[l], value, relative, unit_, range);
      level.calibrate(forecast.levels[l], value, independent);
    }
    NearestNeighbours::Point point = forecast.point;
    for (double& z : point)
      z = autoregressions_[0].transform().from(forecast.predictions[0].transform, z);
    neighbours_.add(point, value, window_);
    for (std::size_t a = 0; a < autoregressions_.size(); ++a)
      autoregressions_[a].learn(forecast.predictions[a], forecast.time, value, window_);
    changes_.add(saturate(value - forecast.last), window_);
    daily_changes_.add(saturate(value - forecast.day_earlier), window_);
    weekly_errors_.add(saturate(value - forecast.weekly), window_);
  }
  values_.add(value, window_);
  last_day_.add(forecast.time, value, 0);
  repeats_ = value == last_ ? repeats_ + 1 : 0;
  last_ = value;
  if (count_ >= kRecordsBeforeTransforms &&
      (unit_ == 0 || std::has_single_bit(count_) || count_ % kRecordsPerTransform == 0))
    update_transforms();
}

double Combination::surprise(const Forecast& forecast, double y) const {
  const double lowest = std::min(values_.least(), std::ranges::min(forecast.members.front()));
  const double highest = std::max(values_.largest(), std::ranges::max(forecast.members.back()));
  const double range = saturate(values_.largest() - values_.least());
  return range > 0 ? std::max(y - highest, lowest - y) / range : 0;
}

double Combination::follow_burst(const Forecast& forecast, double y) {
  if (!before_burst_.empty()) {
    const Combination& before = before_burst_.front();
    calm_ = y >= before.values_.least() && y <= before.values_.largest() ? calm_ + 1 : 0;
    if (calm_ >= kCalmRecords) {
      undo_burst();
    } else if (count_ > before.count_ + hyperparameters::kLongestBurst) {
      before_burst_ = std::vector<Combination>();
    }
    return y;
  }
  if (forecast.members.empty() || count_ < kRecordsBeforeBursts) return y;
  const double distance = surprise(forecast, y);
  if (distance < combination::kBurstSurprise) return y;
  const bool isolated = count_ >= next_burst_;
  next_burst_ = count_ + hyperparameters::kRecordsBetweenBursts;
  calm_ = 0;
  if (isolated) {
    Combination copy = *this;
    before_burst_.push_back(std::move(copy));
  }
  const double reach = combination::kMostSurprise * (values_.largest() - values_.least());
  return distance < combination::kMostSurprise ? y : clamp(y, last_ - reach, last_ + reach);
}

void Combination::undo_burst() {
  Combination before = std::move(before_burst_.front());
  // The seasons keep the burst, so that one that comes daily is foreseen.
  for (std::size_t a = 0; a < autoregressions_.size(); ++a)
    before.autoregressions_[a].take_profiles(std::move(autoregressions_[a]));
  before.last_day_ = std::move(last_day_);
  before.bounds_ = bounds_;
  before.window_ = window_;
  *this = std::move(before);
}

void Combination::update_transforms() {
  const double low = values_.quantile(0.02);
  double spread = 0;
  for (const double tau : {0.5, 0.75, 0.9, 0.97}) {
    if (spread <= 0) spread = values_.quantile(tau) - low;
  }
  if (spread <= 0) spread = values_.largest() - values_.least();
  if (spread <= 0) return;
  spread = clamp(spread, 1e-300, 1e300);
  const double wide = clamp(values_.quantile(0.95) - low, spread, 1e300);
  const AsinhTransform strong{low, combination::kStrongUnit * spread};
  neighbours_.convert(autoregressions_[0].transform(), strong);
  autoregressions_[0].set_transform(strong);
  autoregressions_[1].set_transform({values_.quantile(0.5), combination::kMildUnit * wide});
  for (MemberWeights& level : weights_) level.rescale(unit_ / spread);
  for (MemberWeights& level : step_weights_) level.rescale(unit_ / spread);
  unit_ = spread;
}

}  // namespace tauline::detail
