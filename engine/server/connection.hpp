#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "server/address.hpp"
#include "server/security.hpp"
#include "tauline/duration.hpp"

namespace google::protobuf {
class MessageLite;
}

namespace tauline::server {

class ConnectionLost : public std::runtime_error {
 public:
  explicit ConnectionLost(const std::string& text, Duration silence = {})
      : std::runtime_error(text), silence_(silence) {}
  /// How long the server had not answered, if that is why.
  [[nodiscard]] Duration silence() const { return silence_; }

 private:
  Duration silence_;
};

/// A client's blocking connection, over which delimited messages come back. Calls throw
/// ConnectionLost if it fails, and it is then of no more use.
class Connection {
 public:
  /// When to give up waiting for the server.
  struct Limits {
    Duration silence;
    const std::atomic<bool>* stop;  ///< Once it is set, a moment's silence is enough. May be null.
  };

  Connection(const Address& address, const Security& security,
             Limits limits = {Duration::max(), nullptr});
  Connection(const Connection&) = delete;
  Connection(Connection&&) = delete;
  Connection& operator=(const Connection&) = delete;
  Connection& operator=(Connection&&) = delete;
  ~Connection();

  void allow_silence(Duration silence) { limits_.silence = silence; }
  void write(std::string_view bytes);
  /// Waits for the next message. Throws InputError if what comes is none.
  void read(google::protobuf::MessageLite& message);
  /// Whether bytes have come that are not yet read.
  [[nodiscard]] bool has_input() const;

 private:
  struct Socket;

  /// Runs the operation that was started on the socket until it has ended.
  void await();

  std::string name_;
  Limits limits_;
  std::unique_ptr<Socket> socket_;
  std::string buffer_;
  bool heard_ = false;
};

}  // namespace tauline::server
