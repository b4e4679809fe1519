#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <memory>
#include <string_view>

#include "net/asio.hpp"

namespace tauline::net {

inline constexpr std::size_t kMaxConnections = 1024;  ///< On each listener; more wait their turn.

/// A connection. Its tasks keep it alive.
class Session {
 public:
  explicit Session(Tcp::socket socket) : socket_(std::move(socket)) {}
  Session(const Session&) = delete;
  Session(Session&&) = delete;
  Session& operator=(const Session&) = delete;
  Session& operator=(Session&&) = delete;
  virtual ~Session() = default;

  /// Ends when the connection has.
  virtual Task run() = 0;
  /// The server is stopping: finish what is in hand.
  virtual void drain() = 0;
  void abort() {
    ErrorCode ignored;
    socket_.close(ignored);
    drain();
  }

 protected:
  Tcp::socket& socket() { return socket_; }

 private:
  Tcp::socket socket_;
};

/// Accepts connections and runs a session for each. It must outlive them; see stop().
class Listener {
 public:
  using Factory = std::function<std::shared_ptr<Session>(Tcp::socket)>;

  /// Binds at once. Throws std::system_error, naming `flag`.
  Listener(const asio::any_io_executor& executor, std::string_view flag, const Address& address);

  [[nodiscard]] Address address() const { return address_of(acceptor_.local_endpoint()); }
  [[nodiscard]] bool on_loopback() const {
    return acceptor_.local_endpoint().address().is_loopback();
  }
  void start(Factory factory);
  /// Stops accepting, lets the sessions drain, and cuts off those that outlast `patience`.
  Task stop(std::chrono::milliseconds patience);

 private:
  Task accept();
  void admit(Tcp::socket socket);
  Task run(std::list<std::shared_ptr<Session>>::iterator session);

  Tcp::acceptor acceptor_;
  Factory factory_;
  std::list<std::shared_ptr<Session>> sessions_;
  Event session_ended_;
};

}  // namespace tauline::net
