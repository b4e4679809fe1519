#include "net/connection.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <array>
#include <boost/asio/connect.hpp>
#include <climits>

#include "formats/wire.hpp"
#include "net/asio.hpp"

namespace tauline::net {

struct Connection::Socket {
  asio::io_context io;
  Tcp::socket tcp{io};
};

Connection::Connection(const Address& address)
    : name_(address.text()), socket_(std::make_unique<Socket>()) {
  ErrorCode error;
  const auto found =
      Tcp::resolver(socket_->io).resolve(address.host, std::to_string(address.port), error);
  Tcp::socket& tcp = socket_->tcp;
  if (!error) asio::connect(tcp, found, error);
  // Trying again and again at a closed port on this machine can end in a socket joined to itself.
  if (!error && tcp.local_endpoint(error) == tcp.remote_endpoint(error)) {
    error = asio::error::connection_refused;
  }
  if (error) throw ConnectionLost(fmt::format("cannot connect to {}: {}", name_, error.message()));
  tcp.set_option(Tcp::no_delay(true), error);
  tcp.set_option(Tcp::socket::keep_alive(true), error);
}

Connection::~Connection() = default;

void Connection::write(std::string_view bytes) {
  ErrorCode error;
  asio::write(socket_->tcp, asio::buffer(bytes), error);
  if (error) throw ConnectionLost(fmt::format("lost {}: {}", name_, error.message()));
}

void Connection::read(google::protobuf::MessageLite& message) {
  std::size_t used = 0;
  while ((used = formats::parse_delimited(buffer_, INT_MAX, message)) == 0) {
    std::array<char, 1U << 16U> bytes;  // NOLINT(*-member-init)
    ErrorCode error;
    buffer_.append(bytes.data(), socket_->tcp.read_some(asio::buffer(bytes), error));
    if (error) throw ConnectionLost(fmt::format("lost {}: {}", name_, error.message()));
  }
  buffer_.erase(0, used);
}

bool Connection::has_input() const {
  pollfd waiting{socket_->tcp.native_handle(), POLLIN, 0};
  return !buffer_.empty() || ::poll(&waiting, 1, 0) > 0;
}

}  // namespace tauline::net
