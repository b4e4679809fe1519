#include "model/overview.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cmath>

#include "model/report.hpp"
#include "model/text.hpp"

namespace tauline::model {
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
      taus.size() > 1 ? taus.front() + 1 - taus.back() : std::min(taus[0], 1 - taus[0]);
  const auto records = static_cast<double>(
      std::clamp<std::size_t>(series.history().size(), 1, History::kRecordsScored));
  const auto outside = static_cast<double>(series.history().recently_outside());
  return {&series, outside / records,
          (outside - (records * expected)) / std::sqrt(1 + (records * expected * (1 - expected)))};
}

bool holds_ignoring_case(std::string_view text, std::string_view part) {
  for (; text.size() >= part.size(); text.remove_prefix(1)) {
    if (same_ignoring_case(text.substr(0, part.size()), part)) return true;
  }
  return false;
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

Overview::Overview(const Pipeline& pipeline, const DashboardQuery& query)
    : capture_(pipeline.empty_capture()) {
  std::vector<Ranked> matches;
  for (const auto& [key, series] : pipeline.series()) {
    if (holds_ignoring_case(key, query.search)) matches.push_back(ranked(pipeline.plan(), series));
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
    std::vector<View> views;
    pipeline.add_current_views(*series, views);
    // Of a window, the one being filled, unless it is still empty.
    capture_.views.push_back(views.back().contents.panes.empty() ? views.front() : views.back());
    histories_.push_back(series->history());
  }
}

v1::Dashboard Overview::finish() const {
  const Plan& plan = *capture_.plan;
  v1::Dashboard dashboard = dashboard_;
  *dashboard.mutable_totals() = report_totals(capture_);
  for (const Input& input : plan.inputs) dashboard.add_columns(input.name);
  std::vector<double> percents(99);
  for (std::size_t k = 0; k < percents.size(); ++k) percents[k] = static_cast<double>(k + 1) / 100;
  for (std::size_t v = 0; v < capture_.views.size(); ++v) {
    const View& view = capture_.views[v];
    v1::DashboardDetail& detail = *dashboard.add_details();
    detail.set_id(id_of(view.identity->key));
    *detail.mutable_series() = report(capture_, view);
    add_observations(histories_[v], view.identity->design.names(plan, *capture_.layout),
                     plan.model.regression.intercept, detail);
    const Shared<Summary::Totals> totals = merged(plan, view).summary->totals(plan);
    for (const Quantile& quantile : totals->sketch.quantiles(percents))
      detail.add_percentiles(quantile.value);
  }
  return dashboard;
}

}  // namespace tauline::model
