#pragma once

#include <cstdint>
#include <expected>
#include <functional>
#include <limits>
#include <vector>

#include "series/allowance.hpp"
#include "series/clock.hpp"
#include "series/pane.hpp"

namespace tauline {

/// Window w ends where step w ends, at (w + 1) * every.
inline constexpr std::int64_t kNoWindow = std::numeric_limits<std::int64_t>::min();

/// The last window that the model's lateness closes by this time. A key may keep it open longer.
[[nodiscard]] std::int64_t due_at(const Plan& plan, std::int64_t time);

struct WindowPanes {
  std::int64_t window;
  std::vector<Pane> panes;
};

/// Files the records of one series under its panes. Each series keeps its own time, so what it
/// accepts does not depend on how keys were interleaved.
///
/// With a half-life and no window there is one pane. A record that jumps ahead waits in a second
/// until the next shows whether time has really passed; a stray one must not wipe the history.
class Timeline {
 public:
  /// Makes the summary of a new pane.
  using SummaryFactory = std::function<Summary()>;

  /// Takes a record into the current pane if that needs no other change. Otherwise returns false,
  /// having changed nothing; check() and enter() then deal with it.
  [[nodiscard]] bool continue_at(const Plan& plan, std::int64_t time);
  /// Says why a record at this time cannot be taken, if so. Call it at most once for each record.
  [[nodiscard]] std::expected<void, Rejection> check(const Plan& plan, std::int64_t time);
  /// Takes a record, choosing its pane. `closed_windows`, if given, gets the windows that this
  /// closes. Returns the number of steps that closed.
  std::int64_t enter(const Plan& plan, std::int64_t time, const SummaryFactory& make_summary,
                     std::vector<WindowPanes>* closed_windows);

  [[nodiscard]] Pane& current() { return panes_[current_]; }
  [[nodiscard]] bool jump_pending(const Plan& plan) const {
    return !plan.windowed() && current_ > 0;
  }
  [[nodiscard]] std::vector<Pane>& panes() { return panes_; }
  [[nodiscard]] const std::vector<Pane>& panes() const { return panes_; }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  /// The last window that is closed for this key, once `due` is due.
  [[nodiscard]] std::int64_t closed(std::int64_t due) const { return due - allowance_.delay(); }
  [[nodiscard]] std::int64_t first_window() const { return first_window_; }

  [[nodiscard]] WindowPanes window(const Plan& plan, std::int64_t window) const;
  /// The windows up to `last` that are new or changed since they were reported. A stretch of more
  /// than `most_empty` empty ones is left out.
  [[nodiscard]] std::vector<WindowPanes> unreported(const Plan& plan, std::int64_t last,
                                                    std::int64_t most_empty) const;
  void mark_reported(std::int64_t last) { next_window_ = std::max(next_window_, last + 1); }

  /// Call when the current pane gains records.
  void mark_changed() { next_window_ = std::min(next_window_, current().index); }

  /// The other's columns must be the same as these.
  void merge(const Plan& plan, const Timeline& other);

  void serialize(auto& archive) {
    archive(panes_, current_, clock_, first_window_, next_window_, late_in_a_row_);
    if (archive.version() >= 2) return archive(allowance_, last_incomplete_);
    if (clock_.started()) last_incomplete_ = kNotYet;  // All that is due.
  }

 private:
  static constexpr std::int64_t kNotYet = std::numeric_limits<std::int64_t>::max();

  [[nodiscard]] std::int64_t last_due(const Plan& plan) const;
  /// Whether the model's lateness alone would refuse it.
  [[nodiscard]] bool is_overdue(const Plan& plan, std::int64_t time) const;
  void drop_old_panes(const Plan& plan, std::int64_t due);
  std::size_t pane_at(std::int64_t index, const SummaryFactory& make_summary);
  void enter_decaying(const Plan& plan, std::int64_t time, const SummaryFactory& make_summary);

  std::vector<Pane> panes_;  // By index.
  std::size_t current_ = 0;
  Clock clock_;
  std::int64_t first_window_ = kNotYet;
  std::int64_t next_window_ = kNotYet;  // The first to report.
  std::int64_t late_in_a_row_ = 0;
  Allowance allowance_;
  std::int64_t last_incomplete_ = kNoWindow;  // The last window that has had a pane dropped.
};

}  // namespace tauline
