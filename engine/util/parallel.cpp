#include "util/parallel.hpp"

#include <sched.h>

#include <atomic>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>

namespace tauline {
namespace {

/// Outlives the call, as a helper may start only after the caller has done everything itself.
class Job {
 public:
  Job(std::size_t count, std::size_t step,
      const std::function<void(std::size_t, std::size_t)>& work)
      : count_(count), step_(step), work_(&work) {}

  void help(std::size_t thread) {
    std::size_t done = 0;
    std::exception_ptr failure;
    for (std::size_t first = 0; (first = next_.fetch_add(step_)) < count_;) {
      for (std::size_t i = first; i < std::min(first + step_, count_); ++i, ++done) {
        try {
          (*work_)(i, thread);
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
  const std::function<void(std::size_t, std::size_t)>* work_;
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
                  const std::function<void(std::size_t, std::size_t)>& work) {
  threads = std::min(threads, count);
  if (threads <= 1) {
    for (std::size_t i = 0; i < count; ++i) work(i, 0);
    return;
  }
  const auto job = std::make_shared<Job>(count, 1 + (count / (16 * threads)), work);
  for (std::size_t helper = 1; helper < threads; ++helper)
    run_in_background([job, helper] { job->help(helper); });
  job->help(0);
  job->wait();
}

void parallel_for(std::size_t count, std::size_t threads,
                  const std::function<void(std::size_t)>& work) {
  parallel_for(count, threads, [&work](std::size_t i, std::size_t /*thread*/) { work(i); });
}

}  // namespace tauline
