#include "series/summary.hpp"

#include <algorithm>

namespace tauline {
namespace {

constexpr std::size_t kLatest = 4;
constexpr std::size_t kRowsBeforeTotals = 2048;

void keep_latest(std::vector<Exceedance>& latest) {
  if (latest.size() > kLatest) latest.erase(latest.begin(), latest.end() - kLatest);
}

void note_exceedances(const Run& run, Forecasts::Side side, Summary::Tail& tail) {
  const auto count = static_cast<std::size_t>(std::ranges::count(run.sides, side));
  if (count == 0) return;
  tail.count += count;
  const std::size_t levels = run.forecasts.size() / run.rows.size();
  const std::size_t level = side == Forecasts::Side::kBelow ? 0 : levels - 1;
  const std::size_t fresh = std::min(count, kLatest);
  if (tail.latest.size() + fresh > kLatest) {
    tail.latest.erase(tail.latest.begin(),
                      tail.latest.end() - static_cast<std::ptrdiff_t>(kLatest - fresh));
  }
  std::size_t place = tail.latest.size() + fresh;
  tail.latest.reserve(kLatest);
  tail.latest.resize(place);
  for (std::size_t i = run.rows.size(), left = fresh; left > 0;) {
    if (run.sides[--i] != side) continue;
    tail.latest[--place] = {run.first_record + i, run.times.empty() ? Batch::kNoTime : run.times[i],
                            run.rows.y()[i], run.forecasts[(i * levels) + level]};
    --left;
  }
}

void merge_tail(Summary::Tail& mine, const Summary::Tail& theirs) {
  mine.count += theirs.count;
  mine.latest.insert(mine.latest.end(), theirs.latest.begin(), theirs.latest.end());
  std::ranges::stable_sort(mine.latest, {}, &Exceedance::time);
  keep_latest(mine.latest);
}

}  // namespace

Summary::Summary(const Plan& plan, std::size_t predictors, bool exact)
    : sample_(predictors, plan.model.taus, plan.model.regression,
              exact ? RowSample::Keep::kEverything : RowSample::Keep::kSample),
      scores_(exact ? 0 : plan.model.taus.size()) {}

Shared<Summary::Totals> Summary::totals(const Plan& plan) const {
  if (totals_) return *totals_;
  Totals built{exact() ? QuantileSketch::unbounded() : QuantileSketch(),
               LeastSquares(sample_.predictors(), plan.model.regression)};
  const RowSample::Held held = sample_.held();
  built.sketch.add(held.rows().y(), held.rows().weights());
  built.least_squares.add(held.rows());
  return Shared(std::move(built));
}

Summary::Totals& Summary::edit_totals(const Plan& plan) {
  if (!totals_) totals_ = totals(plan);
  return totals_->edit();
}

void Summary::add(const Plan& plan, const Run& run) {
  const Rows& rows = run.rows;
  count_ += rows.size();
  // Without predictors the sketch is the regression, save that it has no objective to report.
  const bool sampled = run.has_predictors && (plan.has_predictors() || exact());
  if (totals_ || !sampled || !run.means.empty() ||
      sample_.size() + rows.size() > kRowsBeforeTotals) {
    Totals& totals = edit_totals(plan);
    totals.sketch.add(rows.y(), rows.weights());
    if (!run.has_predictors) return;
    run.means.empty() ? totals.least_squares.add(rows)
                      : totals.least_squares.forecast_and_add(rows, run.means);
  }
  if (sampled) sample_.add(rows, run.importances);
  if (run.forecasts.empty()) return;
  ForecastScore::add(rows, plan.model.taus, run.forecasts, scores_);
  note_exceedances(run, Forecasts::Side::kBelow, below_);
  note_exceedances(run, Forecasts::Side::kAbove, above_);
}

void Summary::forecast_means(const Plan& plan, const Run& run) {
  if (!run.has_predictors || run.means.empty()) return;
  const std::vector<double> weightless(run.rows.size());
  edit_totals(plan).least_squares.forecast_and_add(run.rows.with_weights(weightless), run.means);
}

void Summary::merge(const Plan& plan, const Summary& other) {
  count_ += other.count_;
  const Shared<Totals> theirs = other.totals(plan);
  edit_totals(plan).sketch.merge(theirs->sketch);
  edit_totals(plan).least_squares.merge(theirs->least_squares);
  sample_.merge(other.sample_);
  for (std::size_t l = 0; l < scores_.size(); ++l) scores_[l].merge(other.scores_[l]);
  merge_tail(below_, other.below_);
  merge_tail(above_, other.above_);
}

void Summary::decay(const Plan& plan, double factor) {
  if (factor == 1) return;
  edit_totals(plan).sketch.decay(factor);
  edit_totals(plan).least_squares.decay(factor);
  sample_.decay(factor);
  for (ForecastScore& score : scores_) score.decay(factor);
}

void Summary::remap(const Plan& plan, const ColumnMap& map) {
  edit_totals(plan).least_squares.remap(map);
  sample_.remap(map);
}

}  // namespace tauline
