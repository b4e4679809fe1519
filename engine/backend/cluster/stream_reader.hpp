#pragma once

#include <optional>

#include "backend/cluster/cluster.hpp"

namespace tauline::cluster {

/// Reads a partition's stream in order. It trusts no consumer: at any doubt it makes a new one, at
/// the message that is due. For one thread.
class StreamReader {
 public:
  /// Gets the first and last of some messages that the stream no longer has, before they are passed
  /// over; or zeros, if the whole stream has been replaced.
  using LossHandler = std::function<void(std::uint64_t, std::uint64_t)>;

  StreamReader(const Cluster& cluster, Broker broker, std::uint32_t partition,
               const v1::Progress& start, LossHandler lost);

  /// Empty if none came within a moment. After a BrokerError it may be called again.
  [[nodiscard]] std::optional<Message> next();

  /// The last message that was returned or lost.
  [[nodiscard]] std::uint64_t sequence() const { return sequence_; }
  [[nodiscard]] std::int64_t stream_created() const { return created_; }
  [[nodiscard]] std::uint64_t pending() const { return pending_; }
  /// When the stream last answered.
  [[nodiscard]] SteadyClock::time_point heard() const { return heard_; }

 private:
  struct Consumer {
    std::string name;
    Subscription inbox;
    std::uint64_t delivered = 0;
    std::uint64_t outstanding = 0;  // Messages that the last request may still bring.
    SteadyClock::time_point deadline;
  };

  StreamState check_stream();
  Consumer open();
  void request(Consumer& consumer) const;
  void skip_lost(std::uint64_t last);

  const Cluster* cluster_;
  Broker broker_;
  std::uint32_t partition_;
  std::string stream_;
  LossHandler lost_;
  std::int64_t created_;
  std::uint64_t sequence_;
  std::uint64_t pending_ = 0;
  SteadyClock::time_point heard_;
  SteadyClock::time_point checked_;
  std::optional<Consumer> consumer_;
};

}  // namespace tauline::cluster
