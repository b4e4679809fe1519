#pragma once

// Boost 1.81's awaitable.hpp uses this without including it.
#include <utility>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <chrono>
#include <exception>
#include <functional>
#include <optional>

#include "server/address.hpp"

// GCC takes a coroutine's own operator new and delete for a mismatched pair once one is inlined.
#pragma GCC diagnostic ignored "-Wmismatched-new-delete"

namespace tauline::server {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using SteadyTime = std::chrono::steady_clock::time_point;
using Task = asio::awaitable<void>;

/// Makes an operation return its error instead of throwing it.
inline constexpr auto kNoThrow = asio::as_tuple(asio::use_awaitable);

/// Starts a task. An exception that it lets through leaves io_context::run().
inline void spawn(const asio::any_io_executor& executor, Task task) {
  asio::co_spawn(executor, std::move(task), [](const std::exception_ptr& failure) {
    if (failure) std::rethrow_exception(failure);
  });
}

/// A condition variable for the tasks of one thread.
class Event {
 public:
  explicit Event(const asio::any_io_executor& executor)
      : timer_(executor, asio::steady_timer::time_point::max()) {}

  Task wait() { co_await timer_.async_wait(kNoThrow); }
  void notify() { timer_.cancel(); }

 private:
  asio::steady_timer timer_;
};

/// Calls `start` with a function that any thread may call once with the result, and waits for that.
template <class Result>
asio::awaitable<Result> result_of(std::function<void(std::function<void(Result)>)> start) {
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  std::optional<Result> result;
  Event done(executor);
  start([&result, &done, executor](Result value) {
    asio::post(executor, [&result, &done, value = std::move(value)]() mutable {
      result = std::move(value);
      done.notify();
    });
  });
  while (!result) co_await done.wait();
  co_return *std::move(result);
}

inline Address address_of(const Tcp::endpoint& endpoint) {
  return {endpoint.address().to_string(), endpoint.port()};
}

}  // namespace tauline::server
