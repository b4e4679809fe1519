#include "report/comparison.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "estimators/comparison/comparison.hpp"
#include "pipeline/pipeline.hpp"
#include "report/keys.hpp"
#include "tauline/levels.hpp"
#include "util/parallel.hpp"
#include "util/text.hpp"

namespace tauline::report {
namespace {

using detail::Change;

/// One key on both sides; null where a side lacks it.
struct SeriesPair {
  const Series* before = nullptr;
  const Series* after = nullptr;
};

/// The part of a model that decides what the records mean.
Model meaning_of(const Model& model) {
  return {.y = model.y,
          .x = model.x,
          .by = model.by,
          .weight = model.weight,
          .regression = {.intercept = model.regression.intercept}};
}

void require_comparable(const Pipeline& before, const Pipeline& after) {
  require_same_variables(before.plan().model, after.plan().model);
  const auto [mine, theirs] =
      std::ranges::mismatch(before.layout().categories, after.layout().categories);
  if (mine == before.layout().categories.end()) return;
  const auto factor = static_cast<std::size_t>(mine - before.layout().categories.begin());
  throw std::invalid_argument(in_quotes(before.plan().factors[factor].name) +
                              " is a category in one and a number in the other");
}

Shared<Summary> summary_of(const Plan& plan, const Series* series) {
  if (series == nullptr) return {};
  return merged(plan, series->caught_up(plan).timeline().panes()).summary;
}

/// Gives the samples the same columns. Each side pools other labels as `(other)`, so that label
/// gets a column for each, and counts as one that the other side never saw.
void align_columns(const Pipeline& pipeline, SeriesPair pair, RowSample& before, RowSample& after) {
  Design design = pair.before->identity()->design;
  ColumnMap map = design.merge(pipeline.layout(), pair.after->identity()->design);
  for (const Design::Name& name : design.names(pipeline.plan(), pipeline.layout())) {
    if (name.text.contains("=(other)"))
      map.columns.push_back(std::exchange(map.columns[name.column], {}));
  }
  before.remap(ColumnMap::widening(before.predictors(), map.columns.size()));
  after.remap(map);
}

void fill_intervals(const Change& change, auto& out) {
  out.set_lower(change.interval.lower);
  out.set_upper(change.interval.upper);
  out.set_simultaneous_lower(change.simultaneous.lower);
  out.set_simultaneous_upper(change.simultaneous.upper);
}

void fill_change(const Change& change, std::optional<double> fail_above, v1::LevelChange& out) {
  if (change.kind == Change::Kind::kTooFewRecords)
    return out.set_verdict(v1::LevelChange::TOO_FEW_RECORDS);
  if (change.kind == Change::Kind::kNoOverlap) return out.set_verdict(v1::LevelChange::NO_OVERLAP);
  const bool is_ratio = change.kind == Change::Kind::kRatio;
  if (is_ratio) {
    out.set_ratio(change.estimate);
    fill_intervals(change, out);
  } else {
    out.mutable_difference()->set_value(change.estimate);
    fill_intervals(change, *out.mutable_difference());
  }
  const double unchanged = is_ratio ? 1 : 0;
  if (change.simultaneous.lower > unchanged) out.set_verdict(v1::LevelChange::HIGHER);
  if (change.simultaneous.upper < unchanged) out.set_verdict(v1::LevelChange::LOWER);
  out.set_failed(fail_above && change.simultaneous.lower > (is_ratio ? *fail_above : 0));
}

class SeriesComparer {
 public:
  SeriesComparer(const Pipeline& before, const Pipeline& after, const ComparisonOptions& options,
                 std::size_t comparisons)
      : before_(&before),
        after_(&after),
        taus_(checked_levels(options.taus)),
        fail_above_(options.fail_above),
        comparisons_(comparisons) {}

  void fill(SeriesPair pair, v1::ComparedSeries& out) const {
    const Shared<Summary> before = summary_of(before_->plan(), pair.before);
    const Shared<Summary> after = summary_of(after_->plan(), pair.after);
    out.set_before_count(before->count());
    out.set_after_count(after->count());
    for (const double tau : taus_) out.add_levels()->set_tau(tau);
    if (before->count() == 0 || after->count() == 0) {
      const auto verdict =
          after->count() == 0 ? v1::LevelChange::ONLY_BEFORE : v1::LevelChange::ONLY_AFTER;
      for (v1::LevelChange& level : *out.mutable_levels()) level.set_verdict(verdict);
      return;
    }
    const detail::Comparison found = estimate(pair, *before, *after);
    out.set_before_overlap(found.before_overlap);
    out.set_after_overlap(found.after_overlap);
    auto level = out.mutable_levels()->begin();
    for (const Change& change : found.levels) fill_change(change, fail_above_, *level++);
  }

 private:
  [[nodiscard]] detail::Comparison estimate(SeriesPair pair, const Summary& before,
                                            const Summary& after) const {
    if (!before_->plan().has_predictors()) {
      const Shared<Summary::Totals> earlier = before.totals(before_->plan());
      const Shared<Summary::Totals> later = after.totals(after_->plan());
      return detail::compare_responses({&earlier->sketch, earlier->least_squares.batches()},
                                       {&later->sketch, later->least_squares.batches()}, taus_,
                                       comparisons_);
    }
    RowSample earlier = before.sample();
    RowSample later = after.sample();
    if (before_->layout().has_categories) align_columns(*before_, pair, earlier, later);
    return detail::compare_samples(earlier, later, taus_, comparisons_);
  }

  const Pipeline* before_;
  const Pipeline* after_;
  std::vector<double> taus_;
  std::optional<double> fail_above_;
  std::size_t comparisons_;
};

}  // namespace

void require_same_variables(const Model& a, const Model& b) {
  const std::string found = difference(meaning_of(a), meaning_of(b));
  if (!found.empty()) throw std::invalid_argument("the models differ: " + found);
}

v1::Comparison compare(const Engine& before, const Engine& after,
                       const ComparisonOptions& options) {
  const Pipeline& earlier = Pipeline::of(before);
  const Pipeline& later = Pipeline::of(after);
  require_comparable(earlier, later);
  std::map<std::string_view, SeriesPair, decltype(&key_precedes)> by_key(key_precedes);
  for (const auto& [key, series] : earlier.series()) by_key[key].before = &series;
  for (const auto& [key, series] : later.series()) by_key[key].after = &series;

  const Model& model = before.model();
  v1::Comparison result;
  result.set_y(model.y);
  result.mutable_x()->Add(model.x.begin(), model.x.end());
  result.mutable_by()->Add(model.by.begin(), model.by.end());
  const std::size_t shared_keys = before.size() + after.size() - by_key.size();
  result.set_comparisons(shared_keys * checked_levels(options.taus).size());
  if (options.fail_above) result.set_fail_above(*options.fail_above);
  std::vector<std::pair<SeriesPair, v1::ComparedSeries*>> tasks;
  for (const auto& [key, pair] : by_key) {
    tasks.emplace_back(pair, result.add_series());
    fill_key(earlier.plan(), key, *tasks.back().second->mutable_key());
  }
  const SeriesComparer comparer(earlier, later, options, result.comparisons());
  parallel_for(tasks.size(), options.threads,
               [&](std::size_t i) { comparer.fill(tasks[i].first, *tasks[i].second); });
  result.set_failed(std::ranges::any_of(result.series(), [](const v1::ComparedSeries& series) {
    return std::ranges::any_of(series.levels(), &v1::LevelChange::failed);
  }));
  return result;
}

}  // namespace tauline::report
