#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "model/parallel.hpp"
#include "model/pipeline.hpp"
#include "model/text.hpp"

namespace tauline::model {
namespace {

// The stream's clock only decides when to report, so two records may move it.
constexpr std::int64_t kWitnesses = 2;
constexpr std::size_t kRowsWorthThreads = 512;

}  // namespace

/// Takes one batch: finds each record's series, and hands every series its records together.
class Pipeline::Intake {
 public:
  Intake(Pipeline& pipeline, const Batch& batch)
      : pipeline_(&pipeline),
        plan_(pipeline.plan_.get()),
        batch_(&batch),
        records_(*plan_, pipeline.layout_->categories, batch) {}

  Outcome run() {
    std::vector<Rejection> bad = batch_->rejections;
    std::ranges::move(records_.rejections, std::back_inserter(bad));
    if (pipeline_->options_.strict && !bad.empty()) {
      bad = {std::ranges::min(bad, {}, &Rejection::line)};
      std::erase_if(records_.good, [&](Row row) { return records_.lines[row] > bad[0].line; });
    }
    for (Rejection& rejection : bad) reject(std::move(rejection));
    if (wants_forecasts()) {
      constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
      outcome_.forecasts.quantiles.assign(batch_->size() * plan_->model.taus.size(), kNone);
      outcome_.forecasts.means.assign(batch_->size(), kNone);
      outcome_.forecasts.sides.resize(batch_->size());
    }
    if (!plan_->keys.empty() || plan_->needs_time()) {
      route_rows();
    } else if (!records_.good.empty()) {
      groups_.push_back({series_for(0), records_.good.size(), {}});
      teach(records_.good);
    }
    if (wants_forecasts()) drop_rejected_forecasts();
    std::ranges::stable_sort(outcome_.rejections, {}, &Rejection::line);
    return std::move(outcome_);
  }

 private:
  struct Group {
    Series* series;
    std::size_t end;  // Of its rows, once they are sorted; until then their number.
    Remarks remarks;
  };

  [[nodiscard]] bool wants_forecasts() const {
    return pipeline_->options_.forecasts && !pipeline_->options_.exact;
  }

  void reject(Rejection rejection) {
    ++pipeline_->counts_.rejected.at(static_cast<std::size_t>(rejection.reason));
    outcome_.rejections.push_back(std::move(rejection));
  }

  /// Null if the key is new and there is no room for it.
  Series* series_for(Row row) {
    const std::string_view key = key_of(*plan_, *batch_, row, key_);
    auto& all = pipeline_->series_;
    const auto found = all.find(absl::string_view(key.data(), key.size()));
    if (found != all.end()) return &found->second;
    if (all.size() < plan_->model.max_keys) {
      const std::string owned(key);
      return &all.try_emplace(owned, *plan_, *pipeline_->layout_, owned).first->second;
    }
    std::string shown(key);
    std::ranges::replace(shown, kKeySeparator, ',');
    refused_.push_back(row);
    reject({records_.lines[row], Reason::kTooManyKeys,
            fmt::format("the key {} is past the limit of {} (--max-keys)", in_quotes(shown),
                        plan_->model.max_keys)});
    return nullptr;
  }

  /// Reports and sweeps between the records at which time passes, wherever batches were cut.
  void follow_time(Row row) {
    Pipeline& pipeline = *pipeline_;
    const std::int64_t before = pipeline.clock_.now();
    const Model& model = plan_->model;
    pipeline.newest_ = records_.times[row];
    pipeline.clock_.observe(pipeline.newest_,
                            (plan_->windowed() ? model.every : model.expire / 4).count(),
                            plan_->time ? kWitnesses : 1);
    if (pipeline.clock_.now() == before || !pipeline.time_has_passed()) return;
    teach_routed();
    std::ranges::move(pipeline.pass_time(), std::back_inserter(outcome_.closed_windows));
  }

  void route_rows() {
    const bool timed = plan_->windowed() || plan_->model.expire.count() > 0;
    const Clock& clock = pipeline_->clock_;
    routed_.reserve(records_.good.size());
    for (const Row row : records_.good) {
      if (timed) follow_time(row);
      Series* const series =
          plan_->keys.empty() && !groups_.empty() ? groups_[0].series : series_for(row);
      if (series == nullptr) continue;
      if (timed) series->seen_at = clock.started() ? clock.now() : records_.times[row];
      if (series->group >= groups_.size() || groups_[series->group].series != series) {
        series->group = static_cast<std::uint32_t>(groups_.size());
        groups_.push_back({series, 0, {}});
      }
      ++groups_[series->group].end;
      routed_.emplace_back(row, series->group);
    }
    teach_routed();
  }

  void teach_routed() {
    std::size_t start = 0;
    for (Group& group : groups_) start += std::exchange(group.end, start);
    std::vector<Row> sorted(routed_.size());
    for (const auto& [row, group] : routed_) sorted[groups_[group].end++] = row;
    routed_.clear();
    teach(sorted);
  }

  void teach(std::span<const Row> sorted) {
    const Course course{plan_,
                        pipeline_->layout_.get(),
                        &pipeline_->options_,
                        &records_,
                        wants_forecasts() ? &outcome_.forecasts : nullptr,
                        batch_->arrival.value_or(Batch::kNoTime)};
    const std::size_t threads = sorted.size() < kRowsWorthThreads ? 1 : pipeline_->options_.threads;
    parallel_for(groups_.size(), threads, [&](std::size_t g) {
      const std::size_t start = g == 0 ? 0 : groups_[g - 1].end;
      groups_[g].series->add(course, sorted.subspan(start, groups_[g].end - start),
                             groups_[g].remarks);
    });

    std::size_t accepted = sorted.size();
    std::multimap<Row, View> closed;
    for (Group& group : groups_) {
      if (!group.remarks.notice.empty()) outcome_.notice = std::move(group.remarks.notice);
      accepted -= group.remarks.rejections.size();
      for (auto& [row, rejection] : group.remarks.rejections) {
        refused_.push_back(row);
        reject(std::move(rejection));
      }
      for (auto& [row, window] : group.remarks.closed) {
        closed.emplace(row, View{group.series->identity(), std::move(window), true});
      }
    }
    groups_.clear();
    outcome_.accepted += accepted;
    pipeline_->counts_.accepted += accepted;
    for (const auto& [row, view] : closed) {
      outcome_.closed_windows.push_back(pipeline_->moment_of({view}));
    }
  }

  void drop_rejected_forecasts() {
    Forecasts& forecasts = outcome_.forecasts;
    std::ranges::sort(refused_);
    std::ranges::set_difference(records_.good, refused_, std::back_inserter(forecasts.rows));
    const std::size_t levels = plan_->model.taus.size();
    for (std::size_t i = 0; i < forecasts.rows.size(); ++i) {
      const Row row = forecasts.rows[i];
      if (row == i) continue;
      std::copy_n(&forecasts.quantiles[row * levels], levels, &forecasts.quantiles[i * levels]);
      forecasts.means[i] = forecasts.means[row];
      forecasts.sides[i] = forecasts.sides[row];
    }
    forecasts.quantiles.resize(forecasts.rows.size() * levels);
    forecasts.means.resize(forecasts.rows.size());
    forecasts.sides.resize(forecasts.rows.size());
  }

  Pipeline* pipeline_;
  const Plan* plan_;
  const Batch* batch_;
  Records records_;
  Outcome outcome_;
  std::vector<Group> groups_;
  std::vector<std::pair<Row, std::uint32_t>> routed_;  // Rows not yet taught, with their groups.
  std::vector<Row> refused_;                           // Good rows that no series took.
  std::string key_;
};

Outcome Pipeline::add(const Batch& batch) {
  Records::check_shape(*plan_, batch);
  std::string notice;
  if (const std::string* column = types_.observe(*plan_, batch)) {
    notice = fmt::format(
        "{} holds numbers after all; the {} earlier records, which had text there, now count as "
        "rejected",
        in_quotes(*column), counts_.accepted);
    counts_.rejected[static_cast<std::size_t>(Reason::kNotANumber)] +=
        std::exchange(counts_.accepted, 0);
    series_.clear();
    clock_ = {};
    reported_ = swept_ = kNoWindow;
  }
  update_layout();
  Outcome outcome = Intake(*this, batch).run();
  if (!notice.empty()) outcome.notice = std::move(notice);
  if (outcome.accepted > 0) idle_until_ = kNoWindow;
  return outcome;
}

}  // namespace tauline::model
