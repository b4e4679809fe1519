#include "model/series.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>

#include "estimators/aligned.hpp"
#include "estimators/numeric.hpp"

namespace tauline::model {
namespace {

// Records go through the estimators in runs that fit the cache, and end on their block boundaries.
constexpr std::size_t kRun = 512;
constexpr std::size_t kTrailedValues =
    32768;  // Handing a run to another thread costs, so it is longer.

struct Scratch {
  detail::AlignedVector x, y, weights, factors, forecasts, importances, means;
  std::vector<std::int64_t> times;
  std::vector<Forecasts::Side> sides;
};

Scratch& scratch() {
  thread_local Scratch room;
  return room;
}

template <class Value>
void gather(std::span<const Value> all, std::span<const Row> rows, Value* out) {
  if (rows.back() - rows.front() + 1 == rows.size()) {
    std::copy_n(&all[rows.front()], rows.size(), out);
  } else {
    for (const Row row : rows) *out++ = all[row];
  }
}

template <class Value>
std::span<const Value> gathered(std::span<const Value> all, std::span<const Row> rows, auto& room) {
  if (all.empty()) return all;
  room.resize(rows.size());
  gather(all, rows, room.data());
  return room;
}

/// Replaces each value by the one `lag` records before it. The ring holds those before the first.
void delay(const std::vector<double>& ring, std::size_t lag, std::uint64_t count,
           std::span<double> values) {
  const std::size_t from_ring = std::min(lag, values.size());
  std::ranges::copy_backward(values.first(values.size() - from_ring), values.end());
  for (std::size_t i = 0, place = count % lag; i < from_ring;
       ++i, place = place + 1 == lag ? 0 : place + 1) {
    values[i] = place < ring.size() ? ring[place] : 0;
  }
}

void mark_sides(std::span<const double> taus, const Rows& rows, std::span<const double> forecasts,
                std::span<Forecasts::Side> sides) {
  // A single level has only its own tail outside it.
  const bool has_below = taus.size() > 1 || taus[0] < 0.5;
  const bool has_above = taus.size() > 1 || taus[0] >= 0.5;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto levels = forecasts.subspan(i * taus.size(), taus.size());
    const int below = static_cast<int>(has_below) * static_cast<int>(rows.y()[i] < levels.front());
    const int above = static_cast<int>(has_above) * static_cast<int>(rows.y()[i] > levels.back());
    sides[i] = static_cast<Forecasts::Side>(below + (2 * above));
  }
}

void scatter(const Lesson& lesson, std::span<const Row> rows, Forecasts& out) {
  const std::size_t levels = lesson.forecasts.size() / rows.size();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::copy_n(&lesson.forecasts[i * levels], levels, &out.quantiles[rows[i] * levels]);
    out.means[rows[i]] = lesson.means[i];
    out.sides[rows[i]] = lesson.sides[i];
  }
}

}  // namespace

std::string_view key_of(const Plan& plan, const Batch& batch, Row row, std::string& room) {
  if (plan.keys.size() == 1) return batch.columns[plan.keys[0]].texts[row];
  room.clear();
  for (const std::size_t column : plan.keys) {
    room.append(room.empty() ? 0 : 1, kKeySeparator).append(batch.columns[column].texts[row]);
  }
  return room;
}

std::uint64_t Series::next_serial() {
  static std::atomic<std::uint64_t> serial = 0;
  return ++serial;
}

Series::Series(const Plan& plan, const Layout& layout, std::string key)
    : identity_(Identity{std::move(key), {}}),
      lags_(plan.longest_lag > 0 ? plan.factors.size() : 0),
      forecaster_(layout.fixed_columns, plan.model.taus) {
  if (plan.windowed())
    running_mean_.emplace(LeastSquares(layout.fixed_columns, plan.model.regression));
}

std::size_t Series::room_in_run(const Course& course) const {
  const Plan& plan = *course.plan;
  const std::size_t longer =
      course.trail == nullptr ? 0 : std::bit_ceil(kTrailedValues / (forecaster_.predictors() + 8));
  const std::size_t run = std::max(kRun, longer);
  if (count_ < plan.longest_lag) return std::min(run, plan.longest_lag - count_);
  return run - ((count_ - plan.longest_lag) % run);
}

void Series::add(const Course& course, std::span<const Row> rows, Remarks& remarks) {
  const Plan& plan = *course.plan;
  if (course.layout->has_categories || plan.windowed() || plan.model.half_life.count() > 0) {
    return add_singly(course, rows, remarks);
  }
  const EngineOptions& options = *course.options;
  if (timeline_.panes().empty() && count_ + rows.size() <= Backlog::kMostRecords &&
      plan.longest_lag == 0 && !options.exact && !options.forecasts && !options.history) {
    (backlog_ ? *backlog_ : backlog_.emplace())
        .edit()
        .add(assemble(course, rows, {}), gathered(course.records->times, rows, scratch().times));
    count_ += rows.size();
    return;
  }
  wake(plan);
  if (timeline_.panes().empty()) enter(course, rows.front(), remarks);
  while (!rows.empty()) {
    const auto run = rows.first(std::min(rows.size(), room_in_run(course)));
    learn(course, run, {});
    rows = rows.subspan(run.size());
  }
}

void Series::wake(const Plan& plan) {
  if (!backlog_) return;
  const std::size_t predictors = forecaster_.predictors();
  timeline_.enter(plan, 0, [&] { return Summary(plan, predictors, false); }, nullptr);
  (*backlog_)->replay(predictors, [&](const Rows& rows, std::span<const std::int64_t> times) {
    teach(plan, {}, {rows, true, 1, times, {}, {}, {}, {}});
  });
  backlog_.reset();
}

// Each record may be refused, add a column or change pane; the last two end the run before it.
void Series::add_singly(const Course& course, std::span<const Row> rows, Remarks& remarks) {
  const Plan& plan = *course.plan;
  const Layout& layout = *course.layout;
  const Records& records = *course.records;
  thread_local std::vector<Row> run;
  thread_local std::vector<std::uint32_t>
      first_columns;  // For each row of the run, one for each term.
  const auto end_run = [&] {
    if (!run.empty()) learn(course, run, first_columns);
    run.clear();
    first_columns.clear();
  };
  std::vector<std::uint32_t> cells(layout.has_categories ? layout.terms.size() : 0);
  for (const Row row : rows) {
    const std::int64_t time = records.times.empty() ? 0 : records.times[row];
    std::optional<Rejection> refusal = timeline_.refuse(plan, time);
    if (!refusal && layout.has_categories && !identity_->design.find(layout, records, row, cells)) {
      end_run();
      if (course.trail != nullptr) course.trail->catch_up();
      if (remarks.notice.empty()) remarks.notice = identity_->design.near_miss(plan, records, row);
      if (auto limit = identity_.edit().design.extend(plan, layout, records, row)) {
        refusal = {0, Reason::kTooManyLevels, *std::move(limit)};
      } else {
        widen(plan, identity_->design.columns(layout));
        static_cast<void>(identity_->design.find(layout, records, row, cells));
      }
    }
    if (refusal) {
      refusal->line = records.lines[row];
      remarks.rejections.emplace_back(row, *std::move(refusal));
      continue;
    }
    if (!timeline_.continue_at(plan, time)) {
      end_run();
      enter(course, row, remarks);
    }
    run.push_back(row);
    first_columns.insert(first_columns.end(), cells.begin(), cells.end());
    if (run.size() >= room_in_run(course)) end_run();
  }
  end_run();
}

void Series::enter(const Course& course, Row row, Remarks& remarks) {
  const Plan& plan = *course.plan;
  if (course.trail != nullptr) course.trail->catch_up();
  std::vector<WindowPanes> closed;
  const std::int64_t steps = timeline_.enter(
      plan, course.records->times.empty() ? 0 : course.records->times[row],
      [&] { return Summary(plan, forecaster_.predictors(), course.options->exact); },
      course.options->closed_windows ? &closed : nullptr);
  for (WindowPanes& window : closed) remarks.closed.emplace_back(row, std::move(window));
  if (running_mean_ && steps > 0) {
    const double windows = static_cast<double>(steps) / static_cast<double>(plan.steps());
    running_mean_->edit().decay(std::exp(-std::min(windows, 1.0)));
  }
}

void Series::widen(const Plan& plan, std::size_t columns) {
  if (columns == forecaster_.predictors()) return;
  const ColumnMap map = ColumnMap::widening(forecaster_.predictors(), columns);
  for (Pane& pane : timeline_.panes()) pane.summary.edit().remap(plan, map);
  if (running_mean_) running_mean_->edit().remap(map);
  while (forecaster_.predictors() < columns) forecaster_.widen();
}

void Series::remember_lags(const Course& course, std::span<const Row> rows) {
  for (std::size_t f = 0; f < lags_.size(); ++f) {
    const std::size_t lag = course.plan->factors[f].lag;
    if (lag == 0) continue;
    lags_[f].resize(std::min<std::uint64_t>(lag, count_ + rows.size()));
    std::size_t place = count_ % lag;
    for (const Row row : rows) {
      lags_[f][place] = course.records->factors[f].parts[0][row];
      place = place + 1 == lag ? 0 : place + 1;
    }
  }
}

Rows Series::assemble(const Course& course, std::span<const Row> rows,
                      std::span<const std::uint32_t> first_columns) const {
  const Plan& plan = *course.plan;
  const Records& records = *course.records;
  Scratch& room = scratch();
  const std::size_t size = rows.size();
  const std::size_t stride = size == 1 ? 1 : detail::padded(size) + detail::kWidth;
  const std::size_t columns = forecaster_.predictors();
  room.x.resize((columns + 2) * stride);
  double* const product = &room.x[columns * stride];
  double* const operand = product + stride;
  std::fill(&room.x[course.layout->fixed_columns * stride], product, 0);

  room.factors.resize(lags_.size() * size);
  for (std::size_t f = 0; f < lags_.size(); ++f) {
    if (plan.factors[f].lag == 0) continue;
    const auto values = std::span(room.factors).subspan(f * size, size);
    gather(records.factors[f].parts[0], rows, values.data());
    delay(lags_[f], plan.factors[f].lag, count_, values);
  }
  const auto fetch = [&](std::size_t f, std::size_t part, double* out) {
    if (plan.factors[f].lag > 0) return void(std::copy_n(&room.factors[f * size], size, out));
    const auto& parts = records.factors[f].parts;
    gather(parts[std::min(part, parts.size() - 1)], rows, out);
  };

  const std::vector<Layout::Term>& terms = course.layout->terms;
  for (std::size_t t = 0; t < terms.size(); ++t) {
    const Layout::Term& term = terms[t];
    for (std::size_t part = 0; part < term.parts; ++part) {
      double* const out =
          term.categories.empty() ? &room.x[(term.first_column + part) * stride] : product;
      term.numbers.empty() ? void(std::fill_n(out, size, 1)) : fetch(term.numbers[0], part, out);
      for (std::size_t k = 1; k < term.numbers.size(); ++k) {
        fetch(term.numbers[k], part, operand);
        for (std::size_t i = 0; i < size; ++i) out[i] = detail::saturate(out[i] * operand[i]);
      }
      for (std::size_t i = 0; out == product && i < size; ++i) {
        const std::uint32_t first = first_columns[(i * terms.size()) + t];
        if (first != Design::kNone) room.x[((first + part) * stride) + i] = product[i];
      }
    }
  }
  return {room.x.data(),
          columns,
          1,
          stride,
          gathered(records.y, rows, room.y),
          gathered(records.weights, rows, room.weights)};
}

void Series::learn(const Course& course, std::span<const Row> rows,
                   std::span<const std::uint32_t> first_columns) {
  const Lesson lesson = teach(*course.plan, *course.options,
                              {assemble(course, rows, first_columns),
                               count_ >= course.plan->longest_lag,
                               count_ + 1,
                               gathered(course.records->times, rows, scratch().times),
                               {},
                               {},
                               {},
                               {}},
                              course.trail);
  if (course.options->history)
    (history_ ? *history_ : history_.emplace()).edit().add(lesson, course.arrival);
  remember_lags(course, rows);
  count_ += rows.size();
  if (!lesson.means.empty()) scatter(lesson, rows, *course.forecasts);
}

Lesson Series::teach(const Plan& plan, const EngineOptions& options, Lesson lesson, Trail* trail) {
  Scratch& room = scratch();
  if (lesson.has_predictors && !options.exact) {
    const std::size_t size = lesson.rows.size();
    room.forecasts.resize(size * plan.model.taus.size());
    room.importances.resize(size);
    room.sides.resize(size);
    room.means.resize(options.forecasts ? size : 0);
    forecaster_.add(lesson.rows, room.forecasts, room.importances);
    mark_sides(plan.model.taus, lesson.rows, room.forecasts, room.sides);
    lesson.forecasts = room.forecasts;
    lesson.importances = room.importances;
    lesson.sides = room.sides;
    lesson.means = room.means;
  }
  Lesson for_pane = lesson;
  if (running_mean_ && !lesson.forecasts.empty()) {
    lesson.means.empty() ? running_mean_->edit().add(lesson.rows)
                         : running_mean_->edit().forecast_and_add(lesson.rows, lesson.means);
    for_pane.means = {};
  } else if (timeline_.waiting(plan)) {
    timeline_.panes()[0].summary.edit().forecast_means(plan, lesson);
    for_pane.means = {};
  }
  if (trail == nullptr) {
    timeline_.current().add(plan, for_pane);
  } else {
    trail->add(
        [&plan, pane = &timeline_.current(), for_pane,
         own = std::make_shared<Scratch>(std::exchange(room, {}))] { pane->add(plan, for_pane); });
  }
  timeline_.mark_changed();
  return lesson;
}

std::optional<std::vector<double>> Series::next_predictors(const Course& course, Row row) const {
  std::vector<std::uint32_t> cells(course.layout->terms.size());
  if (count_ < course.plan->longest_lag ||
      !identity_->design.find(*course.layout, *course.records, row, cells)) {
    return std::nullopt;
  }
  const Rows rows = assemble(course, {&row, 1}, cells);
  std::vector<double> x(rows.predictors());
  for (std::size_t j = 0; j < x.size(); ++j) x[j] = rows.x(0, j);
  return x;
}

std::optional<LeastSquaresFit> Series::mean_fit(const Plan& plan) const {
  if (running_mean_) return (*running_mean_)->fit();
  return merged(plan, timeline_.panes()).summary->totals(plan)->least_squares.fit();
}

void Series::merge(const Plan& plan, const Layout& layout, Series other) {
  wake(plan);
  other.wake(plan);
  if (layout.has_categories) {
    const ColumnMap map = identity_.edit().design.absorb(layout, other.identity_->design);
    widen(plan, map.columns.size());
    for (Pane& pane : other.timeline_.panes()) pane.summary.edit().remap(plan, map);
  }
  timeline_.merge(plan, other.timeline_);
  // The rings are indexed by the count, which is about to change.
  for (std::size_t f = 0; f < lags_.size(); ++f) {
    const std::size_t lag = plan.factors[f].lag;
    if (lag == 0) continue;
    if (count_ < plan.longest_lag && other.count_ > count_) lags_[f] = other.lags_[f];
    const std::uint64_t moved =
        count_ < plan.longest_lag && other.count_ > count_ ? count_ : other.count_;
    lags_[f].resize(lag, lags_[f].empty() ? 0 : lags_[f].front());
    std::ranges::rotate(lags_[f], lags_[f].end() - static_cast<std::ptrdiff_t>(moved % lag));
  }
  count_ += other.count_;
  seen_at = std::max(seen_at, other.seen_at);
}

}  // namespace tauline::model
