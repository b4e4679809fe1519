#include "server/listener.hpp"

#include <boost/asio/read.hpp>
#include <system_error>

#include "util/log.hpp"
#include "util/text.hpp"

namespace tauline::server {

namespace {

constexpr std::chrono::seconds kGreetingTimeout(5);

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
    if (connections_ >= kMaxConnections) {
      co_await session_ended_.wait();
      continue;
    }
    auto [error, socket] = co_await acceptor_.async_accept(kNoThrow);
    if (!error) {
      admit(std::move(socket));
    } else if (acceptor_.is_open()) {
      // Most likely out of file descriptors, until a session ends.
      log_line("cannot accept a connection: {}", error.message());
      pause.expires_after(std::chrono::milliseconds(500));
      co_await pause.async_wait(kNoThrow);
    }
  }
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
    if (!acceptor_.is_open()) (*session)->drain();
    co_await (*session)->run();
    (*session)->abort();
    sessions_.erase(session);
  }
  --connections_;
  session_ended_.notify();
}

Task Listener::stop(std::chrono::milliseconds timeout) {
  // A client whose connection is still in the backlog may already have sent its records.
  ErrorCode error;
  acceptor_.non_blocking(true, error);
  while (!error && connections_ < 2 * kMaxConnections) {
    Tcp::socket socket = acceptor_.accept(error);
    if (!error) admit(std::move(socket));
  }
  acceptor_.close(error);
  session_ended_.notify();
  for (const auto& session : sessions_) session->drain();

  // Again and again, as a connection that is still being greeted may yet become a session.
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  asio::steady_timer pause(acceptor_.get_executor());
  while (connections_ > 0) {
    pause.expires_after(std::chrono::milliseconds(5));
    co_await pause.async_wait(kNoThrow);
    if (std::chrono::steady_clock::now() < deadline) continue;
    for (const auto& session : sessions_) session->abort();
  }
}

}  // namespace tauline::server
