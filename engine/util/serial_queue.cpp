#include "util/serial_queue.hpp"

#include <deque>
#include <exception>
#include <mutex>

#include "util/parallel.hpp"

namespace tauline {

struct SerialQueue::Queue {
  void run() {
    const std::scoped_lock turn(running);
    std::unique_lock lock(mutex);
    for (; !tasks.empty() && !failure; lock.lock()) {
      std::move_only_function<void()> task = std::move(tasks.front());
      tasks.pop_front();
      lock.unlock();
      try {
        task();
      } catch (...) {
        failure = std::current_exception();
      }
    }
  }

  std::mutex running;
  std::exception_ptr failure;  // Under `running`.
  std::mutex mutex;
  std::deque<std::move_only_function<void()>> tasks;
};

SerialQueue::SerialQueue() : queue_(std::make_shared<Queue>()) {}

SerialQueue::~SerialQueue() {
  const std::scoped_lock lock(queue_->running, queue_->mutex);
  queue_->tasks.clear();
}

void SerialQueue::add(std::move_only_function<void()> task) {
  std::unique_lock lock(queue_->mutex);
  queue_->tasks.push_back(std::move(task));
  if (queue_->tasks.size() > 1) return;
  lock.unlock();
  run_in_background([queue = queue_] { queue->run(); });
}

void SerialQueue::drain() {
  queue_->run();
  const std::scoped_lock turn(queue_->running);
  if (queue_->failure) std::rethrow_exception(queue_->failure);
}

}  // namespace tauline
