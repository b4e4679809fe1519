#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "server/address.hpp"
#include "server/security.hpp"

namespace google::protobuf {
class MessageLite;
}

namespace tauline::server {

class ConnectionLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A client's blocking connection, over which delimited messages come back. Calls throw
/// ConnectionLost if it fails.
class Connection {
 public:
  Connection(const Address& address, const Security& security);
  Connection(const Connection&) = delete;
  Connection(Connection&&) = delete;
  Connection& operator=(const Connection&) = delete;
  Connection& operator=(Connection&&) = delete;
  ~Connection();

  void write(std::string_view bytes);
  /// Waits for the next message. Throws InputError if what comes is none.
  void read(google::protobuf::MessageLite& message);
  /// Whether bytes have come that are not yet read.
  [[nodiscard]] bool has_input() const;

 private:
  struct Socket;

  std::string name_;
  std::unique_ptr<Socket> socket_;
  std::string buffer_;
  bool heard_ = false;
};

}  // namespace tauline::server
