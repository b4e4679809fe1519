#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <memory>
#include <string_view>

#include "server/security.hpp"
#include "server/stream.hpp"

namespace tauline::server {

/// A connection. Its tasks keep it alive.
class Session {
 public:
  explicit Session(Stream stream) : stream_(std::move(stream)) {}
  Session(const Session&) = delete;
  Session(Session&&) = delete;
  Session& operator=(const Session&) = delete;
  Session& operator=(Session&&) = delete;
  virtual ~Session() = default;

  /// Ends when the connection has.
  virtual Task run() = 0;
  /// The server is stopping: finish the current work, and end.
  virtual void drain() = 0;
  /// Set while closing the connection would interrupt nothing.
  [[nodiscard]] virtual std::optional<SteadyTime> idle_since() const { return std::nullopt; }
  void abort() {
    ErrorCode ignored;
    socket().close(ignored);
    drain();
  }

 protected:
  Stream& stream() { return stream_; }
  Tcp::socket& socket() { return stream_.socket(); }

 private:
  Stream stream_;
};

/// Accepts connections and runs a session for each. It must outlive them; see stop().
class Listener {
 public:
  using Factory = std::function<std::shared_ptr<Session>(Stream)>;
  /// Who checks the token: the listener, on the connection's first line, or the session.
  enum class TokenCheck : std::uint8_t { kFirstLine, kBySession };

  /// Binds at once. Throws, naming `flag`, if it cannot, or if the address is beyond loopback and
  /// there is no token.
  Listener(const asio::any_io_executor& executor, std::string_view flag, const Address& address,
           Security security, TokenCheck check);

  [[nodiscard]] Address address() const { return address_of(acceptor_.local_endpoint()); }
  /// Beyond `most_connections`, a new connection takes the place of an idle one, or waits.
  void start(Factory factory, std::size_t most_connections);
  /// Stops accepting, lets the sessions drain, and cuts off those that outlast `timeout`.
  Task stop(std::chrono::milliseconds timeout);

 private:
  Task accept();
  /// Accepts the connections that wait, as far as there is room. Returns whether none is left.
  bool accept_waiting();
  void close_longest_idle();
  void admit(Tcp::socket socket);
  Task run(Stream stream);
  /// The TLS handshake and the token.
  asio::awaitable<bool> greet(Stream& stream);

  Tcp::acceptor acceptor_;
  Security security_;
  TokenCheck check_;
  std::unique_ptr<asio::ssl::context> tls_;
  std::size_t connections_ = 0;  // Sessions, and those still being greeted.
  std::size_t most_connections_ = 0;
  bool stopping_ = false;
  bool failing_ = false;  // To accept; it has been logged.
  Factory factory_;
  std::list<std::shared_ptr<Session>> sessions_;
  asio::steady_timer pause_;  // Cancelled when a session ends.
};

}  // namespace tauline::server
