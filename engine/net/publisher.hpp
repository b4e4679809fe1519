#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "net/listener.hpp"
#include "net/station.hpp"

namespace tauline::net {

/// Takes snapshots while anyone is listening, one at a time, and keeps only the newest.
class Publisher {
 public:
  Publisher(const asio::any_io_executor& executor, Station& station, Duration interval);

  /// Writes snapshots to a connection; those made while it was still writing one are skipped.
  [[nodiscard]] std::shared_ptr<Session> subscribe(Tcp::socket socket);
  /// Publishes the last snapshot.
  Task finish();

 private:
  class Subscriber;

  Task run();
  Task publish(bool last);

  asio::any_io_executor executor_;
  Station* station_;
  Duration interval_;
  asio::steady_timer timer_;
  Event changed_;
  std::size_t subscribers_ = 0;
  std::uint64_t started_ = 0;  // Snapshots begun; the newest finished one is `published_`.
  std::uint64_t published_ = 0;
  std::shared_ptr<const std::string> newest_;
  bool wanted_now_ = false;
  bool stopping_ = false;
  bool finished_ = false;
};

}  // namespace tauline::net
