#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "server/connection.hpp"
#include "tauline/model.hpp"
#include "tauline/v1/ingest.pb.h"

namespace tauline::server {

/// Sends frames to a server exactly once. It keeps each until it is acknowledged, and after a lost
/// connection sends those again. Calls throw ConnectionLost once it has given up, and InputError
/// if the server refuses a frame.
class Sender {
 public:
  /// Gets each reply, with the name of the frame's source.
  using ReplyHandler = std::function<void(const std::string&, const v1::Reply&)>;

  /// Connects. From then on it gives up once the server has been away or silent for `timeout`,
  /// or for a moment after `stop` is set.
  Sender(Address address, Security security, Duration timeout, ReplyHandler handler,
         const std::atomic<bool>* stop = nullptr);

  [[nodiscard]] const v1::Welcome& welcome() const { return welcome_; }
  void send(v1::Frame frame, const std::string& source);
  /// How far the server has got in a file.
  [[nodiscard]] std::optional<v1::FilePosition> position_of(const std::string& file);
  /// Waits until every frame is acknowledged.
  void flush() { settle(0); }

 private:
  struct Unanswered {
    std::string bytes;
    std::string source;
  };

  void connect(std::chrono::steady_clock::time_point deadline);
  void queue(const v1::Frame& frame, const std::string& source);
  /// Writes what is unsent, and reads replies until at most this many bytes await one.
  void settle(std::size_t most_bytes);
  void take_reply();

  Address address_;
  Security security_;
  Duration timeout_;
  ReplyHandler handler_;
  const std::atomic<bool>* stop_;
  std::string producer_;
  std::uint64_t sequence_ = 0;
  std::optional<Connection> connection_;
  v1::Welcome welcome_;
  v1::Reply last_reply_;
  std::deque<Unanswered> unanswered_;
  std::size_t unanswered_bytes_ = 0;
  std::size_t written_ = 0;  // Of the unanswered, on this connection.
};

}  // namespace tauline::server
