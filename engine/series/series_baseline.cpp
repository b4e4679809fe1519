#include "series/series_baseline.hpp"

#include <algorithm>
#include <cmath>

#include "estimators/baseline/lack_of_fit.hpp"
#include "estimators/baseline/training_rows.hpp"

namespace tauline {
namespace {

using detail::TrainingRows;

constexpr std::size_t kMostForecastInputs = 4;
constexpr std::size_t kRowsTested = 4096;
constexpr std::uint64_t kGrowthBetweenTests = 4;
// A new record pays for this many steps of training for each predictor, up to a limit. The gain
// shrinks once the sample is nearly full, and so do the steps.
constexpr double kStepsPerPredictor = 2;
constexpr double kMostSteps = 10;
constexpr double kCountOfFullTraining = 20'000;

/// With a half-life, only the panes' sample forgets.
bool may_have_own_sample(const Plan& plan) { return plan.windowed() || !plan.forgets(); }

bool shows_curve(const Plan& plan, const RowSample& sample, std::size_t predictors) {
  TrainingRows rows = TrainingRows::of(sample);
  rows.columns = predictors;
  if (const std::size_t step = rows.size() / kRowsTested; step > 1)
    rows = rows.where([step](std::size_t i) { return i % step == 0; });
  return rows.size() > 0 &&
         detail::lacks_fit(
             rows, detail::fit_lines(rows, predictors, {0.5}, plan.model.regression)[0], 0.5);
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

void SeriesBaseline::review(const Plan& plan, std::span<const Pane> panes, std::uint64_t count) {
  next_review_ = count * kGrowthBetweenTests;
  std::optional<Pane> shared;
  if (!own_) shared = merged(plan, panes);
  const RowSample& sample = own_ ? (*own_)->sample() : shared->summary->sample();
  const std::size_t predictors = own_ ? (*own_)->predictors() : sample.predictors();
  if (predictors == 0 || (!network_ && !shows_curve(plan, sample, predictors))) return;
  if (!network_) network_.emplace(detail::QuantileNetwork(plan.model.taus));
  train(sample, predictors, count);
  if (may_have_own_sample(plan)) own(plan, panes, predictors).enlarge();
  const double growth =
      std::clamp(static_cast<double>(count) / (4 * kCountOfFullTraining), 0.25, 1.0);
  next_review_ = count + static_cast<std::uint64_t>(growth * static_cast<double>(count));
}

void SeriesBaseline::train(const RowSample& sample, std::size_t predictors, std::uint64_t count) {
  const TrainingRows all = TrainingRows::of(sample);
  if (all.size() == 0) return;
  const Rows rows = all.rows(predictors);
  detail::QuantileNetwork& network = network_->edit();
  if (count >= 2 * adapted_at_ || predictors != network.knots().size()) {
    network.adapt(rows);
    adapted_at_ = count;
  }
  const double steps =
      std::min(kStepsPerPredictor * static_cast<double>(predictors + 1), kMostSteps) *
      std::min(1.0, std::pow(static_cast<double>(count) / kCountOfFullTraining, -1.5));
  const auto records = static_cast<std::size_t>(
      steps * static_cast<double>(count - std::exchange(trained_at_, count)));
  network.train(rows, std::max(records, rows.size()), detail::kLearningRate);
}

std::size_t SeriesBaseline::input_count(const Plan& plan) const {
  return network_ && (*network_)->trained() ? std::min(plan.model.taus.size(), kMostForecastInputs)
                                            : 0;
}

void SeriesBaseline::forecast_inputs(const Plan& plan, const Rows& rows,
                                     std::span<double> columns) const {
  const std::size_t levels = plan.model.taus.size();
  const std::size_t inputs = input_count(plan);
  std::vector<double> quantiles(rows.size() * levels);
  (*network_)->predict(rows, quantiles);
  for (std::size_t input = 0; input < inputs; ++input) {
    const std::size_t level = input * (levels - 1) / std::max<std::size_t>(inputs - 1, 1);
    for (std::size_t i = 0; i < rows.size(); ++i)
      columns[(input * rows.size()) + i] = quantiles[(i * levels) + level];
  }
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
