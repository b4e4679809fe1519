#include "server/connection.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <array>
#include <boost/asio/connect.hpp>
#include <boost/asio/ssl/host_name_verification.hpp>
#include <climits>
#include <optional>

#include "server/stream.hpp"
#include "util/durations.hpp"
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
  // The result of the last operation.
  ErrorCode error;
  std::size_t bytes = 0;

  [[nodiscard]] auto on_done() {
    return [this](ErrorCode failure, std::size_t count = 0) {
      error = failure;
      bytes = count;
    };
  }
};

Connection::Connection(const Address& address, const Security& security, Limits limits)
    : name_(address.text()),
      limits_(limits),
      socket_(std::make_unique<Socket>(security, address.host)) {
  ErrorCode& error = socket_->error;
  const auto found =
      Tcp::resolver(socket_->io).resolve(address.host, std::to_string(address.port), error);
  Tcp::socket& tcp = socket_->stream.socket();
  if (!error) {
    asio::async_connect(tcp, found, [&error](ErrorCode failure, const auto&) { error = failure; });
    await();
  }
  // Trying again and again at a closed port on this machine can end in a socket joined to itself.
  if (!error && tcp.local_endpoint(error) == tcp.remote_endpoint(error)) {
    error = asio::error::connection_refused;
  }
  if (error) throw ConnectionLost(fmt::format("cannot connect to {}: {}", name_, error.message()));
  tcp.set_option(Tcp::no_delay(true), error);
  tcp.set_option(Tcp::socket::keep_alive(true), error);
  if (security.tls) {
    // A proxy may choose the server by its name. An address must not be sent as one.
    asio::ip::make_address(address.host, error);
    if (error) {
      std::string name = address.host;
      SSL_ctrl(socket_->stream.tls()->native_handle(), SSL_CTRL_SET_TLSEXT_HOSTNAME,
               TLSEXT_NAMETYPE_host_name, name.data());
    }
    socket_->stream.tls()->async_handshake(Stream::Tls::client, socket_->on_done());
    await();
    if (error) throw ConnectionLost(fmt::format("TLS with {} failed: {}", name_, error.message()));
  }
  if (!security.token.empty()) write(fmt::format("{}{}\n", kTokenPrefix, security.token));
}

Connection::~Connection() = default;

void Connection::await() {
  constexpr std::chrono::milliseconds kBetweenLooks(100);
  constexpr std::chrono::seconds kAfterStop(1);
  socket_->io.restart();
  for (Duration silence{};; silence += kBetweenLooks) {
    socket_->io.run_for(kBetweenLooks);
    if (socket_->io.stopped()) return;
    const bool stopping = limits_.stop != nullptr && *limits_.stop;
    if (silence >= (stopping ? kAfterStop : limits_.silence)) {
      throw ConnectionLost(
          fmt::format("{} has not answered for {}", name_, format_duration(silence)), silence);
    }
  }
}

void Connection::write(std::string_view bytes) {
  for (; !bytes.empty(); bytes.remove_prefix(socket_->bytes)) {
    socket_->stream.async_write_some(asio::buffer(bytes), socket_->on_done());
    await();
    if (socket_->error)
      throw ConnectionLost(fmt::format("lost {}: {}", name_, socket_->error.message()));
  }
}

void Connection::read(google::protobuf::MessageLite& message) {
  std::size_t used = 0;
  while ((used = parse_delimited(buffer_, INT_MAX, message)) == 0) {
    std::array<char, 1U << 16U> bytes;  // NOLINT(*-member-init)
    socket_->stream.async_read_some(asio::buffer(bytes), socket_->on_done());
    await();
    buffer_.append(bytes.data(), socket_->bytes);
    const ErrorCode error = socket_->error;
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
