#include "server/connection.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <array>
#include <boost/asio/connect.hpp>
#include <boost/asio/ssl/host_name_verification.hpp>
#include <climits>
#include <optional>

#include "server/stream.hpp"
#include "util/wire.hpp"

namespace tauline::server {

namespace {

asio::ssl::context client_tls(const Security& security, const std::string& host) {
  asio::ssl::context context(asio::ssl::context::tls_client);
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  ErrorCode error;
  security.authority.empty() ? context.set_default_verify_paths(error)
                             : context.load_verify_file(security.authority, error);
  if (error)
    throw std::invalid_argument(
        fmt::format("--tls-ca {}: {}", security.authority, error.message()));
  context.set_verify_mode(asio::ssl::verify_peer);
  context.set_verify_callback(asio::ssl::host_name_verification(host));
  return context;
}

}  // namespace

struct Connection::Socket {
  Socket(const Security& security, const std::string& host)
      : tls(security.tls ? std::optional(client_tls(security, host)) : std::nullopt),
        stream(Tcp::socket(io), tls ? &*tls : nullptr) {}

  asio::io_context io;
  std::optional<asio::ssl::context> tls;
  Stream stream;
};

Connection::Connection(const Address& address, const Security& security)
    : name_(address.text()), socket_(std::make_unique<Socket>(security, address.host)) {
  ErrorCode error;
  const auto found =
      Tcp::resolver(socket_->io).resolve(address.host, std::to_string(address.port), error);
  Tcp::socket& tcp = socket_->stream.socket();
  if (!error) asio::connect(tcp, found, error);
  // Trying again and again at a closed port on this machine can end in a socket joined to itself.
  if (!error && tcp.local_endpoint(error) == tcp.remote_endpoint(error)) {
    error = asio::error::connection_refused;
  }
  if (error) throw ConnectionLost(fmt::format("cannot connect to {}: {}", name_, error.message()));
  tcp.set_option(Tcp::no_delay(true), error);
  tcp.set_option(Tcp::socket::keep_alive(true), error);
  if (security.tls) {
    socket_->stream.tls()->handshake(Stream::Tls::client, error);
    if (error) throw ConnectionLost(fmt::format("TLS with {} failed: {}", name_, error.message()));
  }
  if (!security.token.empty()) write(fmt::format("{}{}\n", kTokenPrefix, security.token));
}

Connection::~Connection() = default;

void Connection::write(std::string_view bytes) {
  ErrorCode error;
  asio::write(socket_->stream, asio::buffer(bytes), error);
  if (error) throw ConnectionLost(fmt::format("lost {}: {}", name_, error.message()));
}

void Connection::read(google::protobuf::MessageLite& message) {
  std::size_t used = 0;
  while ((used = parse_delimited(buffer_, INT_MAX, message)) == 0) {
    std::array<char, 1U << 16U> bytes;  // NOLINT(*-member-init)
    ErrorCode error;
    buffer_.append(bytes.data(), socket_->stream.read_some(asio::buffer(bytes), error));
    if (!error) continue;
    throw ConnectionLost(
        fmt::format("lost {}: {}{}", name_, error.message(),
                    heard_ ? "" : "; do the token and TLS agree with the server's?"));
  }
  heard_ = true;
  buffer_.erase(0, used);
}

bool Connection::has_input() const {
  pollfd waiting{socket_->stream.socket().native_handle(), POLLIN, 0};
  return !buffer_.empty() || ::poll(&waiting, 1, 0) > 0;
}

}  // namespace tauline::server
