#include "series/timeline.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "util/durations.hpp"

namespace tauline {
namespace {

// Records in a row that must confirm a jump. Closing a window cannot be undone, so it takes many.
constexpr std::int64_t kConfirmations = 8;
constexpr std::int64_t kMostPanesAhead = 64;
constexpr std::int64_t kMostEmptyWindows = 1000;
// In half-lives.
constexpr std::int64_t kTrustedJump = 2;
constexpr double kForgotten = 40;

}  // namespace

std::int64_t due_at(const Plan& plan, std::int64_t time) {
  return floor_divide(time - plan.model.lateness.count(), plan.model.every.count()) - 1;
}

std::int64_t Timeline::last_due(const Plan& plan) const {
  return clock_.started() ? due_at(plan, clock_.now()) : kNoWindow;
}

bool Timeline::is_overdue(const Plan& plan, std::int64_t time) const {
  if (time >= clock_.now()) return false;
  if (plan.windowed()) return floor_divide(time, plan.model.every.count()) <= last_due(plan);
  return plan.model.half_life.count() > 0 &&
         static_cast<double>(clock_.now() - time) > kForgotten * half_life_of(plan);
}

std::expected<void, Rejection> Timeline::check(const Plan& plan, std::int64_t time) {
  if (!clock_.started()) return {};
  const auto refusal = [&](Reason reason, std::string_view cause) {
    return std::unexpected(
        Rejection{0, reason,
                  fmt::format("{} is {}; this key's time is {}", format_time(time), cause,
                              format_time(clock_.now()))});
  };
  if (plan.windowed()) {
    const std::int64_t every = plan.model.every.count();
    if (is_overdue(plan, time)) {
      const std::int64_t step = floor_divide(time, every);
      const bool within_reach =
          plan.model.adaptive_lateness && last_due(plan) - step < Allowance::kMostSteps;
      if (within_reach) allowance_.observe(plan, step, last_due(plan));
      if (within_reach && step > last_incomplete_) return {};
      return refusal(Reason::kLate, "in a closed window (--lateness widens the allowance)");
    }
    if (time - clock_.now() <= every) return {};
    const auto ahead =
        std::ranges::upper_bound(panes_, floor_divide(clock_.now(), every), {}, &Pane::index);
    if (panes_.end() - ahead < kMostPanesAhead) return {};
    if (std::ranges::binary_search(panes_, floor_divide(time, every), {}, &Pane::index)) {
      return {};
    }
    // It still counts towards a jump, or a real jump could never be followed.
    Clock clock = clock_;
    clock.observe(time, every, kConfirmations);
    if (clock.now() > clock_.now()) return {};
    clock_ = clock;
    return refusal(Reason::kTooFarAhead, "one of too many stray times");
  }
  if (!is_overdue(plan, time)) {
    late_in_a_row_ = 0;
    return {};
  }
  // So many in a row mean that it was the clock that went astray.
  if (++late_in_a_row_ >= kConfirmations) return {};
  return refusal(Reason::kLate, "over 40 half-lives old");
}

bool Timeline::continue_at(const Plan& plan, std::int64_t time) {
  if (panes_.empty() || is_overdue(plan, time)) return false;
  if (plan.windowed()) {
    const std::int64_t every = plan.model.every.count();
    const std::int64_t into_pane = time - (current().index * every);
    if (into_pane < 0 || into_pane >= every) return false;
    Clock clock = clock_;
    clock.observe(time, every, kConfirmations);
    if (clock.now() != clock_.now() && due_at(plan, clock.now()) != last_due(plan)) return false;
    clock_ = clock;
  } else if (plan.model.half_life.count() > 0) {
    if (panes_.size() > 1 || late_in_a_row_ > 0 || !clock_.started() ||
        time - clock_.now() > kTrustedJump * plan.model.half_life.count()) {
      return false;
    }
    clock_.advance_to(time);
  }
  return true;
}

std::size_t Timeline::pane_at(std::int64_t index, const SummaryFactory& make_summary) {
  auto found = std::ranges::lower_bound(panes_, index, {}, &Pane::index);
  if (found == panes_.end() || found->index != index) {
    found = panes_.insert(found, {.index = index, .summary = Shared(make_summary())});
  }
  return static_cast<std::size_t>(found - panes_.begin());
}

void Timeline::enter_decaying(const Plan& plan, std::int64_t time,
                              const SummaryFactory& make_summary) {
  const std::int64_t trusted = kTrustedJump * plan.model.half_life.count();
  pane_at(0, make_summary);
  if (panes_.size() > 1) {
    Pane waiting = std::move(panes_.back());
    panes_.pop_back();
    if (time < waiting.newest - trusted) {
      waiting.landmark = waiting.newest = clock_.started() ? clock_.now() : time;
    }
    clock_.advance_to(waiting.newest);
    panes_[0].merge(plan, std::move(waiting));
  }
  if (std::exchange(late_in_a_row_, 0) >= kConfirmations) {
    panes_[0].landmark += time - panes_[0].newest;
    panes_[0].newest = time;
    clock_ = {};
    clock_.advance_to(time);
  }
  const bool jump = !clock_.started() || time - clock_.now() > trusted;
  current_ = pane_at(jump ? 1 : 0, make_summary);
  if (!jump) clock_.advance_to(time);
}

std::int64_t Timeline::enter(const Plan& plan, std::int64_t time,
                             const SummaryFactory& make_summary,
                             std::vector<WindowPanes>* closed_windows) {
  if (!plan.windowed()) {
    plan.model.half_life.count() > 0 ? enter_decaying(plan, time, make_summary)
                                     : void(pane_at(0, make_summary));
    return 0;
  }
  const std::int64_t before = last_due(plan);
  clock_.observe(time, plan.model.every.count(), kConfirmations);
  const std::int64_t due = last_due(plan);
  if (due > before) {
    allowance_.advance(plan, due);
    if (closed_windows != nullptr)
      *closed_windows = unreported(plan, closed(due), kMostEmptyWindows);
    mark_reported(closed(due));
    last_incomplete_ = std::min(last_incomplete_, before);
    drop_old_panes(plan, due);
  }
  current_ = pane_at(floor_divide(time, plan.model.every.count()), make_summary);
  first_window_ = std::min(first_window_, current().index);
  return before == kNoWindow ? 0 : due - before;
}

void Timeline::drop_old_panes(const Plan& plan, std::int64_t due) {
  const auto first_kept = std::ranges::upper_bound(
      panes_, due - allowance_.kept(plan) - plan.steps(), {}, &Pane::index);
  if (first_kept == panes_.begin()) return;
  last_incomplete_ = std::max(last_incomplete_, std::prev(first_kept)->index + plan.steps() - 1);
  panes_.erase(panes_.begin(), first_kept);
}

WindowPanes Timeline::window(const Plan& plan, std::int64_t window) const {
  return {window,
          {std::ranges::upper_bound(panes_, window - plan.steps(), {}, &Pane::index),
           std::ranges::upper_bound(panes_, window, {}, &Pane::index)}};
}

std::vector<WindowPanes> Timeline::unreported(const Plan& plan, std::int64_t last,
                                              std::int64_t most_empty) const {
  std::vector<WindowPanes> windows;
  for (std::int64_t w = next_window_; w <= last; ++w) {
    const auto next = std::ranges::upper_bound(panes_, w - plan.steps(), {}, &Pane::index);
    const std::int64_t filled = next == panes_.end() ? last + 1 : std::min(next->index, last + 1);
    if (filled - w > most_empty) {
      w = filled - 1;
    } else {
      windows.push_back(window(plan, w));
    }
  }
  return windows;
}

void Timeline::merge(const Plan& plan, const Timeline& other) {
  // Counts of records are no common clock: each side's newest record counts as just now.
  std::int64_t shift = 0;
  if (plan.model.half_life_records > 0 && !panes_.empty() && !other.panes_.empty()) {
    shift = -std::ranges::max(other.panes_, {}, &Pane::newest).newest;
    const std::int64_t own = std::ranges::max(panes_, {}, &Pane::newest).newest;
    for (Pane& pane : panes_) {
      pane.landmark -= shift;
      pane.newest -= shift;
    }
    shift = own;
  }
  for (Pane pane : other.panes_) {
    pane.landmark += shift;
    pane.newest += shift;
    const std::size_t place = pane_at(pane.index, [] { return Summary(); });
    panes_[place].merge(plan, std::move(pane));
  }
  if (!plan.windowed() && panes_.size() > 1) {
    panes_[0].merge(plan, panes_[1]);
    panes_.pop_back();
    clock_.advance_to(panes_[0].newest);
  }
  current_ = 0;
  allowance_.merge(other.allowance_);
  last_incomplete_ = std::max(last_incomplete_, other.last_incomplete_);
  clock_.advance_to(other.clock_.now());
  first_window_ = std::min(first_window_, other.first_window_);
  next_window_ = std::min(next_window_, other.next_window_);
}

}  // namespace tauline
