#include "net/listener.hpp"

#include <spdlog/spdlog.h>

#include <system_error>

namespace tauline::net {

Listener::Listener(const asio::any_io_executor& executor, std::string_view flag,
                   const Address& address) try
    : acceptor_(
          executor,
          *Tcp::resolver(executor).resolve(address.host, std::to_string(address.port)).begin()),
      session_ended_(executor) {
} catch (const boost::system::system_error& error) {
  throw std::system_error(error.code(),
                          fmt::format("{}: cannot listen on {}", flag, address.text()));
}

void Listener::start(Factory factory) {
  factory_ = std::move(factory);
  spawn(acceptor_.get_executor(), accept());
}

Task Listener::accept() {
  asio::steady_timer pause(acceptor_.get_executor());
  while (acceptor_.is_open()) {
    if (sessions_.size() >= kMaxConnections) {
      co_await session_ended_.wait();
      continue;
    }
    auto [error, socket] = co_await acceptor_.async_accept(kNoThrow);
    if (!error) {
      admit(std::move(socket));
      if (!acceptor_.is_open()) sessions_.back()->drain();
    } else if (acceptor_.is_open()) {
      // Most likely out of file descriptors, until a session ends.
      spdlog::warn("cannot accept a connection: {}", error.message());
      pause.expires_after(std::chrono::milliseconds(500));
      co_await pause.async_wait(kNoThrow);
    }
  }
}

void Listener::admit(Tcp::socket socket) {
  ErrorCode ignored;
  socket.set_option(Tcp::no_delay(true), ignored);
  socket.set_option(Tcp::socket::keep_alive(true), ignored);
  sessions_.push_back(factory_(std::move(socket)));
  spawn(acceptor_.get_executor(), run(std::prev(sessions_.end())));
}

Task Listener::run(std::list<std::shared_ptr<Session>>::iterator session) {
  co_await (*session)->run();
  (*session)->abort();
  sessions_.erase(session);
  session_ended_.notify();
}

Task Listener::stop(std::chrono::milliseconds patience) {
  // A client whose connection is still in the backlog may already have sent its records.
  ErrorCode error;
  acceptor_.non_blocking(true, error);
  while (!error && sessions_.size() < 2 * kMaxConnections) {
    Tcp::socket socket = acceptor_.accept(error);
    if (!error) admit(std::move(socket));
  }
  acceptor_.close(error);
  session_ended_.notify();
  for (const auto& session : sessions_) session->drain();

  asio::steady_timer deadline(acceptor_.get_executor(), patience);
  deadline.async_wait([this](ErrorCode cancelled) {
    if (cancelled) return;
    for (const auto& session : sessions_) session->abort();
  });
  while (!sessions_.empty()) co_await session_ended_.wait();
}

}  // namespace tauline::net
