#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>

#include "backend/cluster/broker.hpp"
#include "util/log.hpp"

namespace tauline::cluster {

inline constexpr milliseconds kRetryPause(200);

/// Logs at a limited rate, as in an outage every thread fails many times a second.
inline void log_outage(const BrokerError& error) {
  constexpr std::chrono::seconds kLogInterval(10);
  static std::atomic<SteadyClock::time_point> next;
  auto due = next.load();
  if (SteadyClock::now() >= due &&
      next.compare_exchange_strong(due, SteadyClock::now() + kLogInterval)) {
    log_line("{}; trying again", error.what());
  }
}

/// Sleeps. Returns false if stopped.
inline bool pause(const std::stop_token& stop, std::chrono::nanoseconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

/// Calls `work` until it returns. A full stream is waited for however long it takes. Rethrows the
/// BrokerError once any other has gone on for `timeout`, or if stopped.
auto retry_for(std::chrono::nanoseconds timeout, const auto& work,
               const std::stop_token& stop = {}) {
  for (auto since = SteadyClock::now();;) {
    try {
      return work();
    } catch (const BrokerError& error) {
      const bool full = error.cause() == BrokerError::Cause::kFull;
      if (full) since = SteadyClock::now();
      if (!full && SteadyClock::now() - since >= timeout) throw;
      log_outage(
          full ? BrokerError("NATS: a partition's backlog is full, as workers are behind or absent")
               : error);
      if (!pause(stop, kRetryPause)) throw;
    }
  }
}

/// Repeats `step` until stopped, pausing after each BrokerError.
void repeat_until_stopped(const std::stop_token& stop, const auto& step) {
  while (!stop.stop_requested()) {
    try {
      step();
    } catch (const BrokerError& error) {
      log_outage(error);
      pause(stop, kRetryPause);
    }
  }
}

/// A thread that repeats `step`. Any exception but a BrokerError ends it, and goes to `failed`.
inline std::jthread retrying_thread(std::function<void(std::exception_ptr)> failed,
                                    std::function<void(const std::stop_token&)> step) {
  return std::jthread(
      [failed = std::move(failed), step = std::move(step)](const std::stop_token& stop) {
        try {
          repeat_until_stopped(stop, [&] { step(stop); });
        } catch (...) {
          failed(std::current_exception());
        }
      });
}

}  // namespace tauline::cluster
