#pragma once

#include <exception>
#include <functional>
#include <mutex>
#include <string>

#include "backend/backend.hpp"

namespace tauline::backend {

/// The first thing that made a backend fail. Any thread may call it.
class Failure {
 public:
  /// `failed` is called with it at once.
  explicit Failure(FailureHandler failed) : failed_(std::move(failed)) {}

  /// Runs `work` unless the backend has failed. Returns why it has, or nothing.
  std::string guard(const std::function<void()>& work) {
    try {
      rethrow();
      work();
      return {};
    } catch (const std::exception& error) {
      note(std::current_exception());
      return std::string("the server is stopping: ") + error.what();
    }
  }

  /// Notes a failure from elsewhere. It must not outlive this.
  [[nodiscard]] FailureHandler handler() {
    return [this](const std::exception_ptr& failure) { note(failure); };
  }

  [[nodiscard]] bool happened() {
    const std::scoped_lock lock(mutex_);
    return failure_ != nullptr;
  }

  void rethrow() {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void note(const std::exception_ptr& failure) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failed_(failure_ = failure);
  }

  FailureHandler failed_;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace tauline::backend
