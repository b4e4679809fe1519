#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace tauline::model {

/// The cores that this process may use.
[[nodiscard]] std::size_t available_cores();

/// Runs `task` on the process's shared threads. It must not throw.
void run_in_background(std::function<void()> task);

/// Calls `work` for each index below `count`, on the caller's thread and up to `threads` - 1
/// others. Rethrows an exception once all calls have ended.
void parallel_for(std::size_t count, std::size_t threads,
                  const std::function<void(std::size_t)>& work);

/// Tasks that run one after another, behind the thread that gives them, when a shared thread is
/// free.
class Trail {
 public:
  Trail();
  Trail(const Trail&) = delete;
  Trail(Trail&&) = delete;
  Trail& operator=(const Trail&) = delete;
  Trail& operator=(Trail&&) = delete;
  /// Drops the tasks that have not begun.
  ~Trail();

  void add(std::function<void()> task);
  /// Runs what is left itself. Rethrows what a task threw.
  void catch_up();

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
};

}  // namespace tauline::model
