#pragma once

#include <functional>
#include <memory>

namespace tauline {

/// Runs tasks in order on the shared threads, while the one thread that adds them goes on.
class SerialQueue {
 public:
  SerialQueue();
  SerialQueue(const SerialQueue&) = delete;
  SerialQueue(SerialQueue&&) = delete;
  SerialQueue& operator=(const SerialQueue&) = delete;
  SerialQueue& operator=(SerialQueue&&) = delete;
  /// Drops the tasks that have not begun.
  ~SerialQueue();

  void add(std::move_only_function<void()> task);
  /// Returns once all tasks are done, running them itself if no thread is free.
  /// Rethrows what a task threw.
  void drain();

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
};

}  // namespace tauline
