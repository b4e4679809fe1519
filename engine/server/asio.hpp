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
#include <exception>

#include "server/address.hpp"

namespace tauline::server {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using ErrorCode = boost::system::error_code;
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

inline Address address_of(const Tcp::endpoint& endpoint) {
  return {endpoint.address().to_string(), endpoint.port()};
}

}  // namespace tauline::server
