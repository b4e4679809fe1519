#include "series/series_baseline.hpp"

#include <algorithm>
#include <cmath>

#include "estimators/baseline/lack_of_fit.hpp"

namespace tauline {
namespace {

using detail::TrainingRows;

constexpr std::size_t kMostForecastInputs = 4;
constexpr std::size_t kRowsTested = 4096;
constexpr std::uint64_t kGrowthBetweenTests = 4;
// A new record pays for this many steps of training for each predictor, up to a limit. The first
// records gain more from steps than those that come when the sample is nearly full.
constexpr double kStepsPerPredictor = 1;
constexpr double kMostSteps = 4;
constexpr double kCountOfFullTraining = 20'000;

/// With a half-life, only the panes' sample forgets.
bool may_have_own_sample(const Plan& plan) { return plan.windowed() || !plan.forgets(); }

bool shows_curve(const Plan& plan, const TrainingRows& all) {
  const std::size_t step = std::max<std::size_t>(all.size() / kRowsTested, 1);
  const TrainingRows rows = all.where([step](std::size_t i) { return i % step == 0; });
  return detail::lacks_fit(
      rows, detail::fit_lines(rows, rows.columns, {0.5}, plan.model.regression)[0], 0.5);
}

}  // namespace

Baseline& SeriesBaseline::own(const Plan& plan, std::span<const Pane> panes,
                              std::size_t predictors) {
  if (own_) return own_->edit();
  const Baseline::Times times = plan.time ? Baseline::Times::kLocal : Baseline::Times::kNone;
  Baseline baseline(predictors, plan.model.taus, plan.model.regression, times);
  if (const Pane all = merged(plan, panes); all.summary->count() > 0)
    baseline = Baseline(all.summary->sample(), times);
  return own_.emplace(std::move(baseline)).edit();
}

void SeriesBaseline::add(const Plan& plan, std::span<const Pane> panes, const Run& run) {
  const bool needed = plan.windowed() || (plan.time && may_have_own_sample(plan));
  if (!run.has_predictors || !(own_ || needed)) return;
  std::vector<double> seconds(plan.time ? run.times.size() : 0);
  for (std::size_t i = 0; i < seconds.size(); ++i)
    seconds[i] = static_cast<double>(plan.local_time(run.times[i])) * 1e-9;
  own(plan, panes, run.rows.predictors()).add(run.rows, seconds, run.importances);
}

TrainingRows SeriesBaseline::sampled_rows(const Plan& plan, std::span<const Pane> panes) const {
  if (!own_) return TrainingRows::of(merged(plan, panes).summary->sample());
  TrainingRows rows = TrainingRows::of((*own_)->sample());
  rows.columns = (*own_)->predictors();  // Without the time.
  return rows;
}

void SeriesBaseline::review(const Plan& plan, std::span<const Pane> panes, std::uint64_t count) {
  next_review_ = count * kGrowthBetweenTests;
  if (!plan.has_predictors()) return;
  const TrainingRows rows = sampled_rows(plan, panes);
  if (rows.size() == 0 || rows.columns == 0 || (!network_ && !shows_curve(plan, rows))) return;
  if (may_have_own_sample(plan)) own(plan, panes, rows.columns).enlarge();
  // The network would have seen the records within the horizon.
  if (plan.model.horizon.count() > 0) return;
  if (!network_) network_.emplace(detail::QuantileNetwork(plan.model.taus));
  train(rows, count);
  const double growth =
      std::clamp(static_cast<double>(count) / (4 * kCountOfFullTraining), 0.4, 1.0);
  next_review_ = count + static_cast<std::uint64_t>(growth * static_cast<double>(count));
}

void SeriesBaseline::train(const TrainingRows& all, std::uint64_t count) {
  const std::size_t predictors = all.columns;
  const Rows rows = all.rows(predictors);
  detail::QuantileNetwork& network = network_->edit();
  if (count >= 2 * adapted_at_ || predictors != network.knots().size()) {
    network.adapt(rows);
    adapted_at_ = count;
  }
  const double maturity = static_cast<double>(count) / kCountOfFullTraining;
  const double steps =
      std::min(kStepsPerPredictor * static_cast<double>(predictors + 1), kMostSteps) *
      std::pow(maturity, maturity < 1 ? -0.4 : -1.5);
  const auto records = static_cast<std::size_t>(
      steps * static_cast<double>(count - std::exchange(trained_at_, count)));
  network.train(rows, std::max(records, rows.size()), detail::kLearningRate);
}

std::vector<double> SeriesBaseline::forecast_inputs(const Plan& plan, const Rows& rows) const {
  const std::size_t levels = plan.model.taus.size();
  std::vector<double> values(rows.size() * levels);
  (*network_)->predict(rows, values);
  if (levels <= kMostForecastInputs) return values;
  for (std::size_t i = 0; i < rows.size() * kMostForecastInputs; ++i) {
    const std::size_t level = (i % kMostForecastInputs) * (levels - 1) / (kMostForecastInputs - 1);
    values[i] = values[((i / kMostForecastInputs) * levels) + level];
  }
  values.resize(rows.size() * kMostForecastInputs);
  return values;
}

TrainingRows SeriesBaseline::latest_rows(const Plan& plan, std::span<const Pane> panes) const {
  const TrainingRows all = sampled_rows(plan, panes);
  return all.where([&all](std::size_t i) { return i + kRowsTested >= all.size(); });
}

void SeriesBaseline::remap(const ColumnMap& map) {
  if (own_) own_->edit().remap(map);
  fits_.reset();
}

void SeriesBaseline::merge(const Plan& plan, std::span<const Pane> panes, SeriesBaseline other,
                           std::span<const Pane> other_panes, std::uint64_t total_count) {
  fits_.reset();
  start_at(total_count);
  if (!own_ && !other.own_) return;
  const std::size_t predictors = (*(own_ ? own_ : other.own_))->predictors();
  own(plan, panes, predictors).merge(other.own(plan, other_panes, predictors));
}

void SeriesBaseline::share_fits() const {
  if (!fits_) fits_ = std::make_shared<CachedFits>();
}

std::shared_ptr<const BaselineFit> SeriesBaseline::fit(const Plan& plan,
                                                       std::span<const Pane> panes,
                                                       std::uint64_t count,
                                                       BaselineFit::Options options) const {
  const auto solve = [&]() -> std::shared_ptr<const BaselineFit> {
    std::optional<BaselineFit> found =
        own_ ? (*own_)->fit(options)
             : BaselineFit::of(merged(plan, panes).summary->sample(), false, options);
    return found ? std::make_shared<BaselineFit>(*std::move(found)) : nullptr;
  };
  if (!fits_ || options.without_group) return solve();
  const std::scoped_lock lock(fits_->mutex);
  CachedFits::Entry& cached = fits_->by_use_of_times.at(options.use_times ? 1 : 0);
  const bool slow = cached.fit && (!cached.fit->linear() || cached.count > kRowsTested);
  if (count < cached.count || count > cached.count + (slow ? cached.count / 16 : 0))
    cached = {solve(), count};
  return cached.fit;
}

}  // namespace tauline
