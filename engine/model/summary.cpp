#include "model/summary.hpp"

#include <algorithm>

#include "tauline/quantile_regressor.hpp"

namespace tauline::model {
namespace {

constexpr std::size_t kLatest = 4;
constexpr std::size_t kRowsBeforeLeastSquares = 256;

template <class Value>
std::span<Value> part_of(std::span<Value> all, std::size_t first, std::size_t count) {
  return all.empty() ? all : all.subspan(first, count);
}

void keep_latest(std::vector<Exceedance>& latest) {
  if (latest.size() > kLatest) latest.erase(latest.begin(), latest.end() - kLatest);
}

void note_exceedances(const Lesson& lesson, Forecasts::Side side, Summary::Tail& tail) {
  const auto count = static_cast<std::size_t>(std::ranges::count(lesson.sides, side));
  if (count == 0) return;
  tail.count += count;
  const std::size_t levels = lesson.forecasts.size() / lesson.rows.size();
  const std::size_t level = side == Forecasts::Side::kBelow ? 0 : levels - 1;
  const std::size_t fresh = std::min(count, kLatest);
  if (tail.latest.size() + fresh > kLatest) {
    tail.latest.erase(tail.latest.begin(),
                      tail.latest.end() - static_cast<std::ptrdiff_t>(kLatest - fresh));
  }
  std::size_t place = tail.latest.size() + fresh;
  tail.latest.resize(place);
  for (std::size_t i = lesson.rows.size(), left = fresh; left > 0;) {
    if (lesson.sides[--i] != side) continue;
    tail.latest[--place] = {lesson.first_record + i,
                            lesson.times.empty() ? Batch::kNoTime : lesson.times[i],
                            lesson.rows.y()[i], lesson.forecasts[(i * levels) + level]};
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

Lesson Lesson::slice(std::size_t first, std::size_t count) const {
  const std::size_t levels = forecasts.size() / rows.size();
  return {rows.slice(first, count),
          has_predictors,
          first_record + first,
          part_of(times, first, count),
          part_of(forecasts, first * levels, count * levels),
          part_of(importances, first, count),
          part_of(sides, first, count),
          part_of(means, first, count)};
}

Summary::Summary(const Plan& plan, std::size_t predictors, bool exact)
    : sketch_(exact ? QuantileSketch::unbounded() : QuantileSketch()),
      sample_(predictors, plan.model.taus, plan.model.regression,
              exact ? RowSample::Keep::kEverything : RowSample::Keep::kSample),
      scores_(exact ? 0 : plan.model.taus.size()) {}

LeastSquares Summary::least_squares(const Plan& plan) const {
  if (least_squares_) return *least_squares_;
  LeastSquares built(sample_.predictors(), plan.model.regression);
  built.add(sample_.rows());
  return built;
}

LeastSquares& Summary::edit_least_squares(const Plan& plan) {
  if (!least_squares_) least_squares_ = least_squares(plan);
  return *least_squares_;
}

void Summary::add(const Plan& plan, const Lesson& lesson) {
  const Rows& rows = lesson.rows;
  count_ += rows.size();
  sketch_.add(rows.y(), rows.weights());
  if (!lesson.has_predictors) return;
  // Without predictors the sketch is the regression, save that it has no objective to report.
  const bool sampled = plan.has_predictors() || scores_.empty();
  if (!lesson.means.empty()) {
    edit_least_squares(plan).forecast_and_add(rows, lesson.means);
  } else if (least_squares_ || !sampled || sample_.size() + rows.size() > kRowsBeforeLeastSquares) {
    edit_least_squares(plan).add(rows);
  }
  if (sampled) sample_.add(rows, lesson.importances);
  if (lesson.forecasts.empty()) return;
  score_forecasts(rows, plan.model.taus, lesson.forecasts, scores_);
  note_exceedances(lesson, Forecasts::Side::kBelow, below_);
  note_exceedances(lesson, Forecasts::Side::kAbove, above_);
}

void Summary::forecast_means(const Plan& plan, const Lesson& lesson) {
  if (!lesson.has_predictors || lesson.means.empty()) return;
  const std::vector<double> weightless(lesson.rows.size());
  edit_least_squares(plan).forecast_and_add(lesson.rows.with_weights(weightless), lesson.means);
}

void Summary::merge(const Plan& plan, const Summary& other) {
  count_ += other.count_;
  sketch_.merge(other.sketch_);
  edit_least_squares(plan).merge(other.least_squares(plan));
  sample_.merge(other.sample_);
  for (std::size_t l = 0; l < scores_.size(); ++l) scores_[l].merge(other.scores_[l]);
  merge_tail(below_, other.below_);
  merge_tail(above_, other.above_);
}

void Summary::decay(const Plan& plan, double factor) {
  if (factor == 1) return;
  sketch_.decay(factor);
  edit_least_squares(plan).decay(factor);
  sample_.decay(factor);
  for (ForecastScore& score : scores_) score.decay(factor);
}

void Summary::remap(const Plan& plan, const ColumnMap& map) {
  edit_least_squares(plan).remap(map);
  sample_.remap(map);
}

}  // namespace tauline::model
