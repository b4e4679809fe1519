#include "report/snapshot.hpp"

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <cmath>

#include "estimators/dependence.hpp"
#include "estimators/numeric.hpp"
#include "pipeline/pipeline.hpp"
#include "report/keys.hpp"
#include "tauline/engine.hpp"
#include "util/parallel.hpp"

namespace tauline {

v1::Snapshot Moment::snapshot() const {
  v1::Snapshot snapshot = report::totals_of(*view_);
  report::solve_each(
      *view_, [&snapshot](v1::Series&& series) { *snapshot.add_series() = std::move(series); });
  return snapshot;
}

v1::Snapshot Engine::snapshot() const { return now().snapshot(); }

}  // namespace tauline

namespace tauline::report {
namespace {

using google::protobuf::util::TimeUtil;
using Terms = std::vector<Design::Name>;
using Numbers = google::protobuf::RepeatedField<double>;

Terms terms_of(const EngineView& engine, const Design& design) {
  Terms terms = design.names(*engine.plan, *engine.layout);
  if (engine.plan->model.regression.intercept) {
    for (Design::Name& term : terms) ++term.column;
    terms.insert(terms.begin(), {"(intercept)", 0});
  }
  return terms;
}

/// A window that closed before a label appeared has no column for it.
Terms terms_within(Terms terms, std::size_t columns) {
  std::erase_if(terms, [columns](const Design::Name& term) { return term.column >= columns; });
  return terms;
}

void fill(const Terms& terms, const std::vector<double>& values, Numbers& out) {
  if (values.empty()) return;
  out.Reserve(static_cast<int>(terms.size()));
  for (const Design::Name& term : terms) out.Add(values[term.column]);
}

void fill_fit(const Terms& terms, const auto& fit, auto& out) {
  fill(terms, fit.coefficients, *out.mutable_coefficients());
  fill(terms, fit.standard_errors, *out.mutable_standard_errors());
  for (const Design::Name& term : terms) {
    if (!fit.identified[term.column]) out.add_unidentified(term.text);
  }
}

void fill_regressions(const EngineView& engine, const Summary& summary,
                      const Summary::Totals& totals, const Terms& terms, v1::Series& out) {
  const std::vector<double>& taus = engine.plan->model.taus;
  RowSample::Fits fits = summary.sample().fit();
  if (!engine.plan->has_predictors() && !engine.options.exact) {
    fits.levels = fit_intercepts(totals.sketch, taus, totals.least_squares.batches());
  }
  out.set_sample_size(engine.plan->has_predictors() ? summary.sample().size() : summary.count());
  out.set_set_aside(fits.set_aside);
  for (std::size_t l = 0; l < taus.size(); ++l) {
    v1::QuantileRegression& level = *out.add_quantile_regressions();
    level.set_tau(taus[l]);
    if (!engine.options.exact) {
      if (const auto loss = summary.scores()[l].loss()) level.set_forecast_loss(*loss);
      if (const auto coverage = summary.scores()[l].coverage()) level.set_coverage(*coverage);
    }
    if (fits.levels.empty()) continue;
    const QuantileFit& fit = fits.levels[l];
    fill_fit(terms, fit, level);
    level.set_converged(fit.converged);
    if (engine.options.exact) level.set_objective(fit.objective);
    for (std::size_t t = 0; t < terms.size() && !fit.intervals.empty(); ++t) {
      level.add_lower(fit.intervals[terms[t].column].lower);
      level.add_upper(fit.intervals[terms[t].column].upper);
    }
  }
}

std::optional<LeastSquaresFit> fit_least_squares(const LeastSquares& estimator,
                                                 const RowSample& sample) {
  // With more rows, the estimator's own batches are as good.
  constexpr std::size_t kMostRowsToRead = 8192;
  const bool use_rows = sample.complete() && sample.size() > detail::kMaxClassicalRecords &&
                        sample.size() <= kMostRowsToRead;
  return use_rows ? estimator.fit(sample.held().rows()) : estimator.fit();
}

void fill_least_squares(const std::optional<LeastSquaresFit>& fit, const Terms& terms,
                        v1::Series& out) {
  if (!fit) return;
  v1::LeastSquares& least_squares = *out.mutable_least_squares();
  fill_fit(terms, *fit, least_squares);
  if (fit->residual_sd) least_squares.set_residual_sd(*fit->residual_sd);
  if (fit->r_squared) least_squares.set_r_squared(*fit->r_squared);
}

void fill_quantiles(const Plan& plan, const QuantileSketch& sketch, v1::Series& out) {
  if (const auto min = sketch.min()) out.set_min(*min);
  if (const auto max = sketch.max()) out.set_max(*max);
  if (const auto mean = sketch.mean()) out.set_mean(*mean);
  auto tau = plan.model.taus.begin();
  for (const Quantile& found : sketch.quantiles(plan.model.taus)) {
    v1::Quantile& quantile = *out.add_quantiles();
    quantile.set_tau(*tau++);
    quantile.set_value(found.value);
    quantile.set_lower(found.lower);
    quantile.set_upper(found.upper);
  }
}

void fill_exceedances(const Summary& summary, v1::Exceedances& out) {
  out.set_below(summary.below().count);
  out.set_above(summary.above().count);
  std::vector<Exceedance> latest = summary.below().latest;
  latest.insert(latest.end(), summary.above().latest.begin(), summary.above().latest.end());
  std::ranges::stable_sort(latest, {}, &Exceedance::record);
  for (const Exceedance& found : latest) {
    v1::Exceedance& exceedance = *out.add_latest();
    exceedance.set_record(found.record);
    if (found.time != Batch::kNoTime) {
      *exceedance.mutable_time() = TimeUtil::NanosecondsToTimestamp(found.time);
    }
    exceedance.set_y(found.y);
    exceedance.set_bound(found.bound);
  }
}

void fill_place(const Plan& plan, const SeriesView& view, v1::Series& out) {
  fill_key(plan, view.identity->key, *out.mutable_key());
  if (!plan.windowed()) return;
  const std::int64_t end = (view.contents.window + 1) * plan.model.every.count();
  v1::Window& window = *out.mutable_window();
  *window.mutable_start() = TimeUtil::NanosecondsToTimestamp(end - plan.model.window.count());
  *window.mutable_end() = TimeUtil::NanosecondsToTimestamp(end);
  window.set_closed(view.closed);
}

}  // namespace

v1::Snapshot totals_of(const EngineView& engine) {
  v1::Snapshot snapshot;
  snapshot.set_accepted(engine.counts.accepted);
  snapshot.set_expired_keys(engine.counts.expired_keys);
  for (std::size_t r = 0; r < kReasons; ++r) {
    const std::uint64_t count = engine.counts.rejected[r];
    if (count == 0) continue;
    snapshot.set_rejected(snapshot.rejected() + count);
    (*snapshot.mutable_rejected_by_reason())[std::string(name_of(static_cast<Reason>(r)))] = count;
  }
  snapshot.set_y(engine.plan->model.y);
  for (const std::string& column : engine.plan->model.by) snapshot.add_by(column);
  return snapshot;
}

v1::Snapshot totals_of(const Engine& engine) {
  return totals_of(Pipeline::of(engine).empty_view());
}

v1::Series solve(const EngineView& engine, const SeriesView& view) {
  const Plan& plan = *engine.plan;
  v1::Series series;
  fill_place(plan, view, series);
  const Pane whole = merged(plan, view);
  const Summary& summary = *whole.summary;
  Terms terms = terms_of(engine, view.identity->design);
  if (summary.count() > 0) {
    const std::size_t intercept = plan.model.regression.intercept ? 1 : 0;
    terms = terms_within(std::move(terms), intercept + summary.sample().predictors());
  }
  for (const Design::Name& term : terms) series.add_terms(term.text);
  series.set_count(summary.count());
  if (!engine.options.exact) fill_exceedances(summary, *series.mutable_exceedances());
  if (summary.count() == 0) return series;
  const Shared<Summary::Totals> totals = summary.totals(plan);
  fill_quantiles(plan, totals->sketch, series);
  fill_regressions(engine, summary, *totals, terms, series);
  fill_least_squares(fit_least_squares(totals->least_squares, summary.sample()), terms, series);
  return series;
}

std::vector<const SeriesView*> sorted_views(const EngineView& engine) {
  std::vector<const SeriesView*> views;
  views.reserve(engine.views.size());
  for (const SeriesView& view : engine.views) views.push_back(&view);
  std::ranges::sort(views, [](const SeriesView* a, const SeriesView* b) {
    if (a->identity->key == b->identity->key) return a->contents.window < b->contents.window;
    return key_precedes(a->identity->key, b->identity->key);
  });
  return views;
}

void solve_each(const EngineView& engine, const std::function<void(v1::Series&&)>& take) {
  constexpr std::size_t kAtOnce = 1024;
  const std::vector<const SeriesView*> views = sorted_views(engine);
  for (std::size_t first = 0; first < views.size(); first += kAtOnce) {
    std::vector<v1::Series> solved(std::min(kAtOnce, views.size() - first));
    parallel_for(solved.size(), engine.options.threads,
                 [&](std::size_t i) { solved[i] = solve(engine, *views[first + i]); });
    for (v1::Series& series : solved) take(std::move(series));
  }
}

}  // namespace tauline::report
