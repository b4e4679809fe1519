#pragma once

#include <functional>
#include <optional>

#include "backend/cluster/cluster.hpp"

namespace tauline::cluster {

/// Reads a partition's stream in order, each message once, and purges what is checkpointed. After
/// any gap or error it makes a new consumer. For one thread.
///
/// A stream that was replaced or rolled back uses its sequences again. It is recognised by a
/// message that has the sequence of one already read, but was stored later than all of those.
class StreamReader {
 public:
  /// Called before the reader moves on. If a handler throws, it is called again later.
  struct LossHandlers {
    /// The messages from `first` to `last` were removed unread.
    std::function<void(std::uint64_t first, std::uint64_t last)> removed;
    /// The stream was deleted or rolled back, with any unread messages.
    std::function<void()> replaced;
  };

  /// Starts after the lease's checkpoint.
  StreamReader(const Cluster& cluster, std::shared_ptr<Broker> broker, std::uint32_t partition,
               const v1::Lease& lease, LossHandlers on_loss);

  /// Empty if no message came within a moment. After a BrokerError it may be called again.
  [[nodiscard]] std::optional<Message> next();
  /// Removes the messages read so far, which a checkpoint must cover. If that fails or is not yet
  /// safe, next() does it later.
  void purge_read_messages();

  /// Fills in the fields that say how far the stream is read.
  void store_in(v1::Progress& progress) const;
  [[nodiscard]] std::uint64_t pending() const { return pending_; }
  /// When the stream last answered; empty until it has.
  [[nodiscard]] std::optional<SteadyClock::time_point> last_contact() const {
    return last_contact_;
  }

 private:
  struct Cursor {
    std::unique_ptr<Consumer> consumer;
    bool from_start = false;  // It began at the stream's first message.
    std::uint64_t delivered = 0;
    std::uint64_t outstanding = 0;  // Messages that the last request may still bring.
    SteadyClock::time_point deadline;
  };

  StreamState check_stream();
  Cursor open();
  [[nodiscard]] bool needs_reopening();
  void restart_after(std::uint64_t sequence);
  void skip_lost(std::uint64_t last);
  void purge_if_due();

  const Cluster* cluster_;
  std::shared_ptr<Broker> broker_;
  std::uint32_t partition_;
  std::string stream_;
  LossHandlers on_loss_;
  std::uint64_t checkpoint_chunk_;  // Of the checkpoint that it started from, or 0.

  std::uint64_t sequence_;    // The last message that was returned or lost.
  std::int64_t latest_time_;  // No message that was returned was stored later.
  std::int64_t created_;
  std::uint64_t purge_through_;  // 0 if no purge is due.
  bool verified_ = false;        // The stream's messages up to `sequence_` are the ones read.
  bool was_missing_ = false;
  bool rescan_ = false;  // The next consumer starts at the first message.

  std::uint64_t pending_ = 0;
  std::optional<SteadyClock::time_point> last_contact_;
  SteadyClock::time_point last_check_;
  std::optional<Cursor> cursor_;
};

}  // namespace tauline::cluster
