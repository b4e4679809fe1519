#include "series/series.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>

#include "series/warm_start.hpp"

namespace tauline {
namespace {

// Runs fit the cache, and end on the estimators' block boundaries.
constexpr std::size_t kLongestRun = 512;
// A run that is handed to another thread must be longer, to be worth it.
constexpr std::size_t kValuesInQueuedRun = 32768;

std::int64_t time_of(const Records& records, Row row) {
  return records.times.empty() ? 0 : records.times[row];
}

void await_pane_updates(const BatchContext& context) {
  if (context.pane_updates != nullptr) context.pane_updates->drain();
}

void mark_sides(const Plan& plan, const Rows& rows, std::span<const double> forecasts,
                std::span<Forecasts::Side> sides) {
  const std::span<const double> taus = plan.model.taus;
  const bool has_below = plan.has_lower_bound();
  const bool has_above = plan.has_upper_bound();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto levels = forecasts.subspan(i * taus.size(), taus.size());
    const int below = static_cast<int>(has_below) * static_cast<int>(rows.y()[i] < levels.front());
    const int above = static_cast<int>(has_above) * static_cast<int>(rows.y()[i] > levels.back());
    sides[i] = static_cast<Forecasts::Side>(below + (2 * above));
  }
}

void scatter(const Plan& plan, const Run& run, std::span<const Row> rows, Forecasts& out) {
  const std::size_t levels = run.forecasts.size() / rows.size();
  // Least squares has seen the records within the horizon, so its forecast is left out.
  const bool ahead = plan.model.horizon.count() > 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::copy_n(&run.forecasts[i * levels], levels, &out.quantiles[rows[i] * levels]);
    out.means[rows[i]] = ahead ? std::numeric_limits<double>::quiet_NaN() : run.means[i];
    out.sides[rows[i]] = run.sides[i];
  }
}

}  // namespace

std::uint64_t Series::next_serial() {
  static std::atomic<std::uint64_t> serial = 0;
  return ++serial;
}

Series::Series(const Plan& plan, const Layout& layout, std::string key)
    : identity_(Identity{std::move(key), {}}),
      lags_(plan),
      forecaster_(Forecaster(layout.fixed_columns, plan.model.taus)) {
  if (plan.windowed()) {
    running_mean_.emplace(LeastSquares(layout.fixed_columns, plan.model.regression,
                                       LeastSquares::Errors::kClassical));
  }
}

void Series::add(const BatchContext& context, std::span<const Row> rows, SeriesEvents& events) {
  for (std::size_t taken = 0; !rows.empty(); rows = rows.subspan(taken)) {
    if (auto begun = begin_run(context, rows.front(), events)) {
      taken = extend_run(context, rows);
      add_run(context, rows.first(taken));
    } else {
      taken = 1;
      begun.error().line = context.records->lines[rows.front()];
      events.rejections.emplace_back(rows.front(), std::move(begun).error());
    }
  }
}

std::expected<void, Rejection> Series::begin_run(const BatchContext& context, Row row,
                                                 SeriesEvents& events) {
  const Plan& plan = *context.plan;
  const std::int64_t time = time_of(*context.records, row);
  return timeline_.check(plan, time).transform([&] {
    add_cells(context, row, events);
    if (plan.ages_by_time() && !timeline_.continue_at(plan, time)) enter_pane(context, row, events);
    count_pooled(context, row);
  });
}

std::size_t Series::extend_run(const BatchContext& context, std::span<const Row> rows) {
  const Plan& plan = *context.plan;
  const Layout& layout = *context.layout;
  const Records& records = *context.records;
  const std::size_t longest =
      context.pane_updates == nullptr
          ? kLongestRun
          : std::max(kLongestRun,
                     std::bit_ceil(kValuesInQueuedRun / (forecaster_.predictors() + 8)));
  const std::size_t unlagged =
      lags_.rows_without_value(plan, records, rows.first(std::min(longest, rows.size())), count_);
  const std::size_t room =
      unlagged > 0 ? unlagged : longest - ((count_ - plan.longest_lag) % longest);
  const std::size_t most = std::min({room, rows.size(), baseline_.room(count_)});
  const bool timed = plan.ages_by_time();
  if (!timed && !layout.has_categories) return most;
  for (std::size_t i = 1; i < most; ++i) {
    if (layout.has_categories &&
        !context.buffers->matrix.find_cells(layout, identity_->design, records, rows[i], i))
      return i;
    if (timed && !timeline_.continue_at(plan, records.times[rows[i]])) return i;
    count_pooled(context, rows[i]);
  }
  return most;
}

void Series::add_run(const BatchContext& context, std::span<const Row> rows) {
  const Plan& plan = *context.plan;
  const bool lagged = lags_.rows_without_value(plan, *context.records, rows.first(1), count_) == 0;
  Run run{design_matrix(context, rows), lagged, count_ + 1,
          gathered(context.records->times, rows, context.buffers->times)};
  if (may_defer(context, rows.size())) {
    (backlog_ ? *backlog_ : backlog_.emplace()).edit().add(run.rows, run.times);
  } else {
    learn_backlog(plan);
    learn(context, run);
  }
  if (context.options->history)
    (history_ ? *history_ : history_.emplace()).edit().add(run, context.arrival);
  if (!run.means.empty()) scatter(plan, run, rows, *context.forecasts);
  lags_.add(plan, *context.records, rows, count_);
  count_ += rows.size();
  if (baseline_.room(count_) == 0) review_baseline(context);
}

void Series::review_baseline(const BatchContext& context) {
  const Plan& plan = *context.plan;
  if (context.options->exact) return baseline_.start_at(2 * count_);
  await_pane_updates(context);
  baseline_.review(plan, timeline_.panes(), count_);
  if (baseline_.feeds_forecast() && !forecaster_.has_extra()) {
    const detail::TrainingRows past = baseline_.latest_rows(plan, timeline_.panes());
    const Rows rows = past.rows(forecaster_.predictors());
    forecaster_.restart_with_extra(rows, baseline_.forecast_inputs(plan, rows));
  }
}

void Series::add_cells(const BatchContext& context, Row row, SeriesEvents& events) {
  const Layout& layout = *context.layout;
  const Records& records = *context.records;
  while (layout.has_categories &&
         !context.buffers->matrix.find_cells(layout, identity_->design, records, row, 0)) {
    await_pane_updates(context);
    std::string notice = identity_.edit().design.extend(*context.plan, layout, records, row);
    if (events.notice.empty()) events.notice = std::move(notice);
    widen(*context.plan, identity_->design.columns(layout));
  }
}

void Series::count_pooled(const BatchContext& context, Row row) {
  if (context.layout->has_categories && identity_->design.pools())
    identity_.edit().design.count_pooled(*context.layout, *context.records, row);
}

void Series::enter_pane(const BatchContext& context, Row row, SeriesEvents& events) {
  const Plan& plan = *context.plan;
  await_pane_updates(context);
  std::vector<WindowPanes> closed;
  const std::int64_t steps = timeline_.enter(
      plan, time_of(*context.records, row),
      [&] { return Summary(plan, forecaster_.predictors(), context.options->exact); },
      context.options->closed_windows ? &closed : nullptr);
  for (WindowPanes& window : closed) events.closed.emplace_back(row, std::move(window));
  if (running_mean_ && steps > 0) {
    const double windows = static_cast<double>(steps) / static_cast<double>(plan.steps());
    running_mean_->edit().decay(std::exp(-std::min(windows, 1.0)));
  }
}

void Series::widen(const Plan& plan, std::size_t columns) {
  if (columns == forecaster_.predictors()) return;
  const ColumnMap map = ColumnMap::widening(forecaster_.predictors(), columns);
  for (Pane& pane : timeline_.panes()) pane.summary.edit().remap(plan, map);
  baseline_.remap(map);
  if (running_mean_) running_mean_->edit().remap(map);
  while (forecaster_.predictors() < columns) forecaster_.widen();
}

Rows Series::design_matrix(const BatchContext& context, std::span<const Row> rows) const {
  return context.buffers->matrix.build(
      {context.plan, context.layout, &identity_->design, &lags_, count_}, *context.records, rows);
}

bool Series::may_defer(const BatchContext& context, std::size_t records) const {
  const EngineOptions& options = *context.options;
  return timeline_.panes().empty() && count_ + records <= Backlog::kMostRecords &&
         !context.layout->has_categories && !context.plan->has_lags() && !options.exact &&
         !options.forecasts && !options.history;
}

void Series::learn_backlog(const Plan& plan) {
  if (!backlog_) return;
  const EngineOptions options;
  RunBuffers buffers;
  (*backlog_)->replay(forecaster_.predictors(),
                      [&](const Rows& rows, std::span<const std::int64_t> times) {
                        Run run{rows, true, 1, times};
                        learn({.plan = &plan, .options = &options, .buffers = &buffers}, run);
                      });
  backlog_.reset();
}

void Series::learn(const BatchContext& context, Run& run) {
  const Plan& plan = *context.plan;
  const EngineOptions& options = *context.options;
  RunBuffers& buffers = *context.buffers;
  if (timeline_.panes().empty()) {
    timeline_.enter(
        plan, 0, [&] { return Summary(plan, forecaster_.predictors(), options.exact); }, nullptr);
  }
  if (run.has_predictors && !options.exact) {
    const std::size_t size = run.rows.size();
    buffers.forecasts.resize(size * plan.model.taus.size());
    buffers.importances.resize(size);
    buffers.sides.resize(size);
    buffers.means.resize(options.forecasts ? size : 0);
    forecaster_.add(plan, run.rows, run.times, buffers.forecasts, buffers.importances,
                    forecast_inputs(plan, run.rows));
    mark_sides(plan, run.rows, buffers.forecasts, buffers.sides);
    run.forecasts = buffers.forecasts;
    run.importances = buffers.importances;
    run.sides = buffers.sides;
    run.means = buffers.means;
  }
  baseline_.add(plan, timeline_.panes(), run);
  Run for_pane = run;
  if (running_mean_ && !run.forecasts.empty()) {
    run.means.empty() ? running_mean_->edit().add(run.rows)
                      : running_mean_->edit().forecast_and_add(run.rows, run.means);
    for_pane.means = {};
  } else if (timeline_.jump_pending(plan)) {
    timeline_.panes()[0].summary.edit().forecast_means(plan, run);
    for_pane.means = {};
  }
  if (context.pane_updates == nullptr) {
    timeline_.current().add(plan, for_pane);
  } else {
    context.pane_updates->add([&plan, pane = &timeline_.current(), for_pane,
                               viewed = std::exchange(buffers, {})] { pane->add(plan, for_pane); });
  }
  timeline_.mark_changed();
}

std::optional<std::vector<double>> Series::next_predictors(const BatchContext& context,
                                                           Row row) const {
  if (lags_.rows_without_value(*context.plan, *context.records, {&row, 1}, count_) > 0 ||
      !context.buffers->matrix.find_cells(*context.layout, identity_->design, *context.records, row,
                                          0)) {
    return std::nullopt;
  }
  const Rows rows = design_matrix(context, {&row, 1});
  std::vector<double> x(rows.predictors());
  for (std::size_t j = 0; j < x.size(); ++j) x[j] = rows.x(0, j);
  return x;
}

void Series::pass_through_lags(const BatchContext& context, Row row) {
  if (context.plan->has_lags()) lags_.add(*context.plan, *context.records, {&row, 1}, count_++);
}

std::vector<double> Series::forecast_inputs(const Plan& plan, const Rows& rows) const {
  return forecaster_.has_extra() ? baseline_.forecast_inputs(plan, rows) : std::vector<double>();
}

std::vector<double> Series::forecast(const Plan& plan, std::span<const double> x) const {
  static constexpr double kUnknownY = 0;
  return forecaster_.forecast(x, forecast_inputs(plan, Rows::by_row(x, {&kUnknownY, 1})));
}

std::optional<LeastSquaresFit> Series::mean_fit(const Plan& plan) const {
  if (running_mean_) return (*running_mean_)->fit();
  return merged(plan, timeline_.panes()).summary->totals(plan)->least_squares.fit();
}

void Series::merge(const Plan& plan, const Layout& layout, Series other) {
  learn_backlog(plan);
  other.learn_backlog(plan);
  if (layout.has_categories) {
    const ColumnMap map = identity_.edit().design.merge(layout, other.identity_->design);
    widen(plan, map.columns.size());
    for (Pane& pane : other.timeline_.panes()) pane.summary.edit().remap(plan, map);
    other.baseline_.remap(map);
  }
  baseline_.merge(plan, timeline_.panes(), std::move(other.baseline_), other.timeline_.panes(),
                  count_ + other.count_);
  timeline_.merge(plan, other.timeline_);
  lags_.merge(plan, count_, other.lags_, other.count_);
  count_ += other.count_;
  seen_at = std::max(seen_at, other.seen_at);
}

void Series::retrain_forecaster(const Plan& plan, const Layout& layout) {
  Forecaster linear(identity_->design.columns(layout), plan.model.taus);
  for (const Pane& pane : timeline_.panes()) warm_start(plan, *pane.summary, linear);
  forecaster_ = SeriesForecaster(std::move(linear));
}

}  // namespace tauline
