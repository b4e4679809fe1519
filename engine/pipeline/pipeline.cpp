#include "pipeline/pipeline.hpp"

#include <algorithm>
#include <stdexcept>

#include "util/durations.hpp"

namespace tauline {
namespace {

// Keys times the empty windows that one jump in time may report.
constexpr std::int64_t kMostEmptyViews = 100'000;
constexpr std::int64_t kSweepsPerExpiry = 4;

std::int64_t sweep_at(const Plan& plan, std::int64_t time) {
  return floor_divide(time, 1 + (plan.model.expire.count() / kSweepsPerExpiry));
}

}  // namespace

Pipeline::Pipeline(Model model, EngineOptions options)
    : plan_(std::make_shared<Plan>(std::move(model))),
      options_(std::move(options)),
      types_(*plan_) {
  update_layout();
}

void Pipeline::update_layout() {
  const std::vector<bool> categories = types_.categories();
  if (layout_ && layout_->categories == categories) return;
  layout_ = std::make_shared<Layout>(*plan_, categories);
}

void Pipeline::restore(Series series) {
  const std::string key = series.identity()->key;
  spellings_.add(key);
  series_.insert_or_assign(key, std::move(series));
}

Series* Pipeline::find(std::string_view key) {
  const auto found = series_.find(absl::string_view(key.data(), key.size()));
  return found == series_.end() ? nullptr : &found->second;
}

Pipeline Pipeline::with_keys(std::span<const std::string> keys) const {
  Pipeline part(plan_->model, options_);
  part.types_ = types_;
  part.layout_ = layout_;
  for (const std::string& key : keys) {
    const auto found = series_.find(key);
    if (found == series_.end()) continue;
    found->second.baseline().share_fits();
    part.series_.try_emplace(key, found->second);
  }
  return part;
}

Moment Pipeline::moment_of(std::vector<SeriesView> views) const {
  return Moment(std::make_shared<EngineView>(
      EngineView{plan_, layout_, options_, counts_, std::move(views)}));
}

std::vector<Moment> Pipeline::moments_of(Windows windows) const {
  std::vector<Moment> moments;
  for (auto& [window, views] : windows) moments.push_back(moment_of(std::move(views)));
  return moments;
}

void Pipeline::collect(const Series& series, std::int64_t last, bool closed,
                       Windows& windows) const {
  const auto most_empty = std::clamp<std::int64_t>(kMostEmptyViews / std::ssize(series_), 2, 1000);
  for (WindowPanes& found : series.timeline().unreported(*plan_, last, most_empty)) {
    std::vector<SeriesView>& views = windows[found.window];
    views.push_back({series.identity(), std::move(found), closed});
  }
}

bool Pipeline::expired(const Series& series, std::int64_t now) const {
  return plan_->model.expire.count() > 0 && now - series.seen_at > plan_->model.expire.count();
}

bool Pipeline::time_has_passed() const {
  return clock_.started() &&
         ((plan_->windowed() && due_at(*plan_, clock_.now()) > reported_) ||
          (plan_->model.expire.count() > 0 && sweep_at(*plan_, clock_.now()) > swept_));
}

std::vector<Moment> Pipeline::pass_time() {
  Windows windows;
  const bool report = plan_->windowed() && options_.closed_windows;
  if (plan_->windowed() && due_at(*plan_, clock_.now()) > reported_) {
    reported_ = due_at(*plan_, clock_.now());
    for (auto& [key, series] : series_) {
      const std::int64_t closed = series.timeline().closed(reported_);
      if (report) collect(series, closed, true, windows);
      series.timeline().mark_reported(closed);
    }
  }
  swept_ = sweep_at(*plan_, clock_.now());
  for (auto next = series_.begin(); plan_->model.expire.count() > 0 && next != series_.end();) {
    const auto entry = next++;
    if (!expired(entry->second, clock_.now())) continue;
    const std::vector<Pane>& panes = entry->second.timeline().panes();
    if (report && !panes.empty()) collect(entry->second, panes.back().index, true, windows);
    spellings_.remove(entry->first);
    series_.erase(entry);
    ++counts_.expired_keys;
  }
  return moments_of(std::move(windows));
}

void Pipeline::add_current_views(const Series& series, std::vector<SeriesView>& views) const {
  if (series.deferred())
    return views.push_back(
        {series.identity(), {kNoWindow, {}}, false, std::make_shared<Series>(series)});
  const Timeline& timeline = series.timeline();
  if (!plan_->windowed())
    return views.push_back({series.identity(), {kNoWindow, timeline.panes()}, false});
  const std::int64_t now = std::max({time(), idle_until_, timeline.clock().now()});
  const std::int64_t closed = timeline.closed(due_at(*plan_, now));
  if (closed >= timeline.first_window())
    views.push_back({series.identity(), timeline.window(*plan_, closed), true});
  const std::int64_t open = floor_divide(now, plan_->model.every.count());
  views.push_back({series.identity(), timeline.window(*plan_, open), false});
}

Moment Pipeline::now() const {
  auto view = std::make_shared<EngineView>(empty_view());
  view->views.reserve(series_.size());
  for (const auto& [key, series] : series_) {
    if (expired(series, std::max(time(), idle_until_))) {
      ++view->counts.expired_keys;
    } else {
      add_current_views(series, view->views);
    }
  }
  return Moment(std::move(view));
}

std::vector<Moment> Pipeline::finish() const {
  if (!plan_->windowed() || series_.empty()) return {now()};
  std::int64_t last = kNoWindow;
  for (const auto& [key, series] : series_) {
    for (const Pane& pane : series.timeline().panes()) last = std::max(last, pane.index);
  }
  Windows windows;
  for (const auto& [key, series] : series_) collect(series, last, false, windows);
  return moments_of(std::move(windows));
}

void Pipeline::require_same_model(const Model& other) const {
  if (const std::string found = difference(plan_->model, other); !found.empty()) {
    throw std::invalid_argument("the models differ: " + found);
  }
}

void Pipeline::reconfigure(Model model, EngineOptions options) {
  auto plan = std::make_shared<Plan>(std::move(model));
  require_same_model(plan->model);
  if (options.exact != options_.exact && !series_.empty()) {
    throw std::invalid_argument(
        "a state that `fit` saved has no forecasts, so a stream cannot go on from it");
  }
  plan_ = std::move(plan);
  options_ = std::move(options);
}

void Pipeline::merge(const Pipeline& other) {
  require_same_model(other.plan_->model);
  if (other.options_.exact != options_.exact)
    throw std::invalid_argument("one was saved by `fit`, and the other from a stream");
  // All or nothing.
  Pipeline merged = *this;
  if (!merged.types_.merge(other.types_)) {
    throw std::invalid_argument(
        "the models differ: a column of --x is a category in one and a number in the other");
  }
  merged.update_layout();
  for (const auto& [key, series] : other.series_) {
    const auto [entry, fresh] = merged.series_.try_emplace(key, series);
    if (!fresh) entry->second.merge(*plan_, *merged.layout_, series);
  }
  merged.counts_.accepted += other.counts_.accepted;
  merged.counts_.expired_keys += other.counts_.expired_keys;
  for (std::size_t r = 0; r < kReasons; ++r)
    merged.counts_.rejected[r] += other.counts_.rejected[r];
  merged.clock_.advance_to(other.clock_.now());
  merged.newest_ = std::max(newest_, other.newest_);
  *this = std::move(merged);
}

}  // namespace tauline
