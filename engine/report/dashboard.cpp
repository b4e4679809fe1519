#include "report/dashboard.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "formula/key.hpp"
#include "pipeline/pipeline.hpp"
#include "report/key_search.hpp"
#include "report/snapshot.hpp"

namespace tauline::report {
namespace {

struct Ranked {
  const Series* series;
  double outside;
  double abnormality;
};

std::string id_of(const std::string& key) { return "k" + absl::WebSafeBase64Escape(key); }

Ranked ranked(const Plan& plan, const Series& series) {
  const std::vector<double>& taus = plan.model.taus;
  const double expected =
      (plan.has_lower_bound() ? taus.front() : 0) + (plan.has_upper_bound() ? 1 - taus.back() : 0);
  const auto records = static_cast<double>(
      std::clamp<std::size_t>(series.history().size(), 1, History::kRecordsScored));
  const auto outside = static_cast<double>(series.history().recently_outside());
  return {&series, outside / records,
          (outside - (records * expected)) / std::sqrt(1 + (records * expected * (1 - expected)))};
}

void add_observations(const History& history, const std::vector<Design::Name>& terms,
                      bool intercept, v1::DashboardDetail& detail) {
  for (std::size_t i = 0; i < history.size(); ++i) {
    const History::Entry& entry = history.entry(i);
    v1::Observation& observation = *detail.add_observations();
    observation.set_record(static_cast<double>(entry.record));
    if (entry.time != Batch::kNoTime) observation.set_time(static_cast<double>(entry.time) / 1e6);
    observation.set_y(entry.y);
    observation.set_low(entry.low);
    observation.set_middle(entry.middle);
    observation.set_high(entry.high);
    observation.set_outside(entry.outside);
    if (intercept) observation.add_x(1);
    for (const Design::Name& term : terms) observation.add_x(history.x(i, term.column));
  }
}

}  // namespace

DashboardView::DashboardView(const Engine& engine, const DashboardQuery& query)
    : view_(Pipeline::of(engine).empty_view()) {
  const Pipeline& pipeline = Pipeline::of(engine);
  const KeySearch search(query.search);
  std::vector<Ranked> matches;
  for (const auto& [key, series] : pipeline.series()) {
    if (search.finds(key | std::views::split(kKeySeparator)))
      matches.push_back(ranked(pipeline.plan(), series));
  }
  dashboard_.set_matches(matches.size());
  const auto listed = std::span(matches).first(std::min(matches.size(), kMostDashboardEntries));
  std::partial_sort(listed.begin(), listed.end(), std::span(matches).end(),
                    [](const Ranked& a, const Ranked& b) {
                      return std::tie(b.abnormality, a.series->identity()->key) <
                             std::tie(a.abnormality, b.series->identity()->key);
                    });
  std::vector<const Series*> detailed;
  for (const auto& [series, outside, abnormality] : listed) {
    const std::string& key = series->identity()->key;
    v1::DashboardEntry& entry = *dashboard_.add_entries();
    entry.set_id(id_of(key));
    entry.set_label(key.empty() ? "all records" : absl::StrReplaceAll(key, {{"\xff", " · "}}));
    entry.set_outside(outside);
    entry.set_abnormality(abnormality);
    if (detailed.size() < query.details) detailed.push_back(series);
  }
  if (std::string key;
      !query.chosen.empty() && absl::WebSafeBase64Unescape(query.chosen.substr(1), &key)) {
    if (const auto found = pipeline.series().find(key); found != pipeline.series().end())
      detailed = {&found->second};
  }
  for (const Series* series : detailed) {
    std::vector<SeriesView> views;
    pipeline.add_current_views(*series, views);
    // Of a window, the one being filled, unless it is still empty.
    view_.views.push_back(views.back().contents.panes.empty() ? views.front() : views.back());
    histories_.push_back(series->history());
  }
}

v1::Dashboard DashboardView::finish() const {
  const Plan& plan = *view_.plan;
  v1::Dashboard dashboard = dashboard_;
  *dashboard.mutable_totals() = totals_of(view_);
  for (const Input& input : plan.inputs) dashboard.add_columns(input.name);
  std::vector<double> percents(99);
  for (std::size_t k = 0; k < percents.size(); ++k) percents[k] = static_cast<double>(k + 1) / 100;
  for (std::size_t v = 0; v < view_.views.size(); ++v) {
    const SeriesView& view = view_.views[v];
    v1::DashboardDetail& detail = *dashboard.add_details();
    detail.set_id(id_of(view.identity->key));
    *detail.mutable_series() = solve(view_, view);
    add_observations(histories_[v], view.identity->design.names(plan, *view_.layout),
                     plan.model.regression.intercept, detail);
    const Shared<Summary::Totals> totals = merged(plan, view).summary->totals(plan);
    for (const Quantile& quantile : totals->sketch.quantiles(percents))
      detail.add_percentiles(quantile.value);
  }
  return dashboard;
}

}  // namespace tauline::report
