#include "model/parallel.hpp"

#include <sched.h>

#include <atomic>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>

namespace tauline::model {
namespace {

/// Outlives the call, as a helper may start only after the caller has done everything itself.
class Job {
 public:
  Job(std::size_t count, std::size_t step, const std::function<void(std::size_t)>& work)
      : count_(count), step_(step), work_(&work) {}

  void help() {
    std::size_t done = 0;
    std::exception_ptr failure;
    for (std::size_t first = 0; (first = next_.fetch_add(step_)) < count_;) {
      for (std::size_t i = first; i < std::min(first + step_, count_); ++i, ++done) {
        try {
          (*work_)(i);
        } catch (...) {
          failure = std::current_exception();
        }
      }
    }
    const std::scoped_lock lock(mutex_);
    if (failure) failure_ = std::move(failure);
    done_ += done;
    if (done_ == count_) finished_.notify_one();
  }

  void wait() {
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [this] { return done_ == count_; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  std::size_t count_;
  std::size_t step_;
  const std::function<void(std::size_t)>* work_;
  std::atomic<std::size_t> next_ = 0;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::size_t done_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

std::size_t available_cores() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return static_cast<std::size_t>(std::max(CPU_COUNT(&cores), 1));
}

void run_in_background(std::function<void()> task) {
  // Whoever posts the work has a core too.
  static boost::asio::thread_pool pool(std::max<std::size_t>(available_cores(), 2) - 1);
  boost::asio::post(pool, std::move(task));
}

void parallel_for(std::size_t count, std::size_t threads,
                  const std::function<void(std::size_t)>& work) {
  threads = std::min(threads, count);
  if (threads <= 1) {
    for (std::size_t i = 0; i < count; ++i) work(i);
    return;
  }
  const auto job = std::make_shared<Job>(count, 1 + (count / (16 * threads)), work);
  for (std::size_t helper = 1; helper < threads; ++helper)
    run_in_background([job] { job->help(); });
  job->help();
  job->wait();
}

struct Trail::Queue {
  void run() {
    const std::scoped_lock turn(running);
    std::unique_lock lock(mutex);
    for (; !tasks.empty() && !failure; lock.lock()) {
      const std::function<void()> task = std::move(tasks.front());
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
  std::deque<std::function<void()>> tasks;
};

Trail::Trail() : queue_(std::make_shared<Queue>()) {}

Trail::~Trail() {
  const std::scoped_lock lock(queue_->running, queue_->mutex);
  queue_->tasks.clear();
}

void Trail::add(std::function<void()> task) {
  std::unique_lock lock(queue_->mutex);
  queue_->tasks.push_back(std::move(task));
  if (queue_->tasks.size() > 1) return;
  lock.unlock();
  run_in_background([queue = queue_] { queue->run(); });
}

void Trail::catch_up() {
  queue_->run();
  const std::scoped_lock turn(queue_->running);
  if (queue_->failure) std::rethrow_exception(queue_->failure);
}

}  // namespace tauline::model
