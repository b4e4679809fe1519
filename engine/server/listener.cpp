#include "server/listener.hpp"

#include <poll.h>

#include <algorithm>
#include <boost/asio/read.hpp>
#include <system_error>

#include "util/log.hpp"
#include "util/text.hpp"

namespace tauline::server {

namespace {

constexpr std::chrono::seconds kGreetingTimeout(5);
// A new connection has this long to send something before it counts as idle.
constexpr std::chrono::seconds kLeastIdle(1);
constexpr std::chrono::milliseconds kPauseWhenFull(100);

std::unique_ptr<asio::ssl::context> tls_for(const Security& security) try {
  if (security.certificate.empty()) return nullptr;
  auto context = std::make_unique<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  context->use_certificate_chain_file(security.certificate);
  context->use_private_key_file(security.private_key, asio::ssl::context::pem);
  return context;
} catch (const boost::system::system_error& error) {
  throw std::invalid_argument(fmt::format("--tls-cert {} with --tls-key {}: {}",
                                          security.certificate, security.private_key,
                                          error.code().message()));
}

Tcp::endpoint permitted_endpoint(const asio::any_io_executor& executor, std::string_view flag,
                                 const Address& address, const Security& security) {
  const Tcp::endpoint endpoint =
      *Tcp::resolver(executor).resolve(address.host, std::to_string(address.port)).begin();
  if (endpoint.address().is_loopback() || !security.token.empty()) return endpoint;
  throw std::invalid_argument(
      fmt::format("{}: listening beyond loopback needs --token-file or TAULINE_TOKEN", flag));
}

}  // namespace

Listener::Listener(const asio::any_io_executor& executor, std::string_view flag,
                   const Address& address, Security security, TokenCheck check) try
    : acceptor_(executor, permitted_endpoint(executor, flag, address, security)),
      security_(std::move(security)),
      check_(check),
      tls_(tls_for(security_)),
      pause_(executor) {
  acceptor_.non_blocking(true);
} catch (const boost::system::system_error& error) {
  throw std::system_error(error.code(),
                          fmt::format("{}: cannot listen on {}", flag, address.text()));
}

void Listener::start(Factory factory, std::size_t most_connections) {
  factory_ = std::move(factory);
  most_connections_ = most_connections;
  spawn(acceptor_.get_executor(), accept());
}

Task Listener::accept() {
  while (!stopping_) {
    if (accept_waiting()) {
      co_await acceptor_.async_wait(Tcp::acceptor::wait_read, kNoThrow);
      continue;
    }
    close_longest_idle();
    pause_.expires_after(kPauseWhenFull);
    co_await pause_.async_wait(kNoThrow);
  }
}

bool Listener::accept_waiting() {
  while (connections_ < most_connections_) {
    ErrorCode error;
    Tcp::socket socket = acceptor_.accept(error);
    if (error == asio::error::would_block) return true;
    if (error && !failing_) log_line("cannot accept a connection: {}", error.message());
    failing_ = error.failed();
    if (error) return false;
    admit(std::move(socket));
  }
  pollfd waiting{acceptor_.native_handle(), POLLIN, 0};
  return ::poll(&waiting, 1, 0) == 0;
}

void Listener::close_longest_idle() {
  const auto idle_since = [](const auto& session) {
    return session->idle_since().value_or(SteadyTime::max());
  };
  const auto longest = std::ranges::min_element(sessions_, {}, idle_since);
  if (longest != sessions_.end() &&
      idle_since(*longest) < std::chrono::steady_clock::now() - kLeastIdle)
    (*longest)->abort();
}

void Listener::admit(Tcp::socket socket) {
  ErrorCode ignored;
  socket.set_option(Tcp::no_delay(true), ignored);
  socket.set_option(Tcp::socket::keep_alive(true), ignored);
  ++connections_;
  spawn(acceptor_.get_executor(), run(Stream(std::move(socket), tls_.get())));
}

asio::awaitable<bool> Listener::greet(Stream& stream) {
  if (stream.tls() != nullptr) {
    const auto [error] = co_await stream.tls()->async_handshake(Stream::Tls::server, kNoThrow);
    if (error) co_return false;
  }
  if (security_.token.empty() || check_ == TokenCheck::kBySession) co_return true;
  // Byte by byte, so that nothing after the line is taken from the session.
  std::string line;
  for (char byte = 0; byte != '\n' && line.size() < 2 * kLongestToken; line += byte) {
    const auto [error, size] = co_await asio::async_read(stream, asio::buffer(&byte, 1), kNoThrow);
    if (error) co_return false;
    if (line.size() < kTokenPrefix.size() && byte != kTokenPrefix[line.size()]) co_return false;
  }
  co_return security_.admits(trimmed(std::string_view(line).substr(kTokenPrefix.size())));
}

Task Listener::run(Stream stream) {
  const auto greeting = std::make_shared<bool>(true);
  asio::steady_timer deadline(acceptor_.get_executor(), kGreetingTimeout);
  deadline.async_wait([greeting, &stream](ErrorCode error) {
    if (*greeting) stream.socket().close(error);
  });
  const bool welcome = co_await greet(stream);
  *greeting = false;
  deadline.cancel();
  if (welcome) {
    const auto session = sessions_.insert(sessions_.end(), factory_(std::move(stream)));
    if (stopping_) (*session)->drain();
    co_await (*session)->run();
    (*session)->abort();
    sessions_.erase(session);
  }
  --connections_;
  pause_.cancel();
}

Task Listener::stop(std::chrono::milliseconds timeout) {
  stopping_ = true;
  pause_.cancel();
  for (const auto& session : sessions_) session->drain();
  const SteadyTime deadline = std::chrono::steady_clock::now() + timeout;
  asio::steady_timer pause(acceptor_.get_executor());
  while (true) {
    const bool overdue = std::chrono::steady_clock::now() >= deadline;
    // A client whose connection is still in the backlog may already have sent its records.
    if (acceptor_.is_open() && (overdue || accept_waiting())) acceptor_.close();
    if (!acceptor_.is_open() && connections_ == 0) break;
    // More than once, as a connection that is still being greeted may yet become a session.
    if (overdue) {
      for (const auto& session : sessions_) session->abort();
    }
    pause.expires_after(std::chrono::milliseconds(5));
    co_await pause.async_wait(kNoThrow);
  }
}

}  // namespace tauline::server
