#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tauline::cluster {

using std::chrono::milliseconds;
using SteadyClock = std::chrono::steady_clock;

/// A request failed or went unanswered, so it may or may not have taken effect. Worth retrying.
class BrokerError : public std::runtime_error {
 public:
  enum class Cause : std::uint8_t { kOther, kFull, kNotClustered };
  explicit BrokerError(const std::string& text, Cause cause = Cause::kOther)
      : std::runtime_error(text), cause_(cause) {}
  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

struct Message {
  struct Metadata {
    std::uint64_t sequence;  ///< In the stream, from 1.
    std::uint64_t delivery;  ///< Counts the consumer's messages, from 1.
    std::uint64_t pending;   ///< Later messages in the stream.
    std::int64_t time;       ///< When it was stored, in nanoseconds since 1970.
  };

  std::shared_ptr<const void> owner;  ///< Keeps `data` alive.
  std::string_view data;
  std::string reply;
  std::optional<Metadata> metadata;  ///< Set if a consumer delivered it from a stream.
};

/// For one thread.
class Subscription {
 public:
  Subscription() = default;
  Subscription(const Subscription&) = delete;
  Subscription(Subscription&&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  Subscription& operator=(Subscription&&) = delete;
  virtual ~Subscription() = default;

  /// Empty if no message came in time.
  [[nodiscard]] virtual std::optional<Message> next(milliseconds timeout) = 0;
};

/// Delivers a stream's messages on request. It needs no acknowledgements, and expires when unused.
class Consumer : public Subscription {
 public:
  /// If fewer than `messages` are delivered, one without metadata ends the request.
  virtual void request(std::uint64_t messages, std::size_t bytes, milliseconds expiry) = 0;
};

struct StreamState {
  /// Not an identity: it can change with a restart, an election, an update or a restore.
  std::int64_t created;
  std::uint64_t first;  ///< `last` + 1 once all messages are removed.
  std::uint64_t last;   ///< 0 if it has never held a message.
};

struct KeyEntry {
  std::string value;
  std::uint64_t revision;
};

/// A connection to a message broker with JetStream's semantics. It reconnects by itself. Any thread
/// may call it, and any call may throw BrokerError.
class Broker {
 public:
  Broker() = default;
  Broker(const Broker&) = delete;
  Broker(Broker&&) = delete;
  Broker& operator=(const Broker&) = delete;
  Broker& operator=(Broker&&) = delete;
  virtual ~Broker() = default;

  /// A separate connection to the same servers.
  [[nodiscard]] virtual std::shared_ptr<Broker> new_connection() = 0;
  /// The size limit of a message, less room for headers.
  [[nodiscard]] virtual std::size_t max_payload() const = 0;

  // Messages that are not stored.

  virtual void publish(const std::string& subject, std::string_view data,
                       const std::string& reply) = 0;
  /// Returns once the server has read all that was published.
  virtual void flush() = 0;
  [[nodiscard]] virtual std::unique_ptr<Subscription> subscribe(const std::string& subject) = 0;

  // Streams.

  /// Does nothing if the stream exists. `max_bytes` is 0 for no limit.
  virtual void add_stream(const std::string& name, const std::string& subject,
                          std::uint64_t max_bytes, std::uint32_t replicas) = 0;
  /// Empty if there is no such stream.
  [[nodiscard]] virtual std::optional<StreamState> state_of(const std::string& stream) = 0;
  /// Appends to the subject's stream and returns the message's sequence. A full stream refuses with
  /// Cause::kFull. A retry may store the message twice, so readers must recognise repeats.
  ///
  /// The broker's own de-duplication is not used: from NATS 2.10 on, a replicated stream remembers
  /// the id of a message that it refused, and takes the retry for a duplicate.
  std::uint64_t store(const std::string& subject, std::string_view data) {
    const std::uint64_t sequence = append(subject, data);
    if (sequence == 0)
      throw BrokerError("NATS: a message to " + subject + " was acknowledged but not stored");
    return sequence;
  }
  /// Reads from any replica.
  [[nodiscard]] virtual Message fetch(const std::string& stream, std::uint64_t sequence) = 0;
  /// When the message was stored, in nanoseconds since 1970 but only good to a second. Empty if the
  /// stream's leader does not have it.
  [[nodiscard]] virtual std::optional<std::int64_t> stored_at(const std::string& stream,
                                                              std::uint64_t sequence) = 0;
  /// Removes the messages before a sequence; only those of the subject, unless it is empty.
  virtual void purge(const std::string& stream, std::uint64_t before,
                     const std::string& subject) = 0;
  /// Starts at the first message whose sequence is at least `first`.
  [[nodiscard]] virtual std::unique_ptr<Consumer> consume(const std::string& stream,
                                                          std::uint64_t first) = 0;

  // Key-value buckets.

  /// Does nothing if the bucket exists.
  virtual void add_bucket(const std::string& name, std::uint32_t replicas) = 0;
  [[nodiscard]] virtual std::optional<KeyEntry> get(const std::string& bucket,
                                                    const std::string& key) = 0;
  virtual void put(const std::string& bucket, const std::string& key, std::string_view value) = 0;
  /// Returns the new revision, or nothing if the key was not at `revision`; 0 stands for absent.
  [[nodiscard]] virtual std::optional<std::uint64_t> compare_and_swap(const std::string& bucket,
                                                                      const std::string& key,
                                                                      std::string_view value,
                                                                      std::uint64_t revision) = 0;
  /// The keys that start with the prefix, which ends in a dot.
  [[nodiscard]] virtual std::vector<std::string> keys(const std::string& bucket,
                                                      const std::string& prefix) = 0;
  /// Does nothing if the key has changed since that revision.
  virtual void remove(const std::string& bucket, const std::string& key,
                      std::uint64_t revision) = 0;

 protected:
  /// Returns the sequence in the acknowledgement, unchecked.
  virtual std::uint64_t append(const std::string& subject, std::string_view data) = 0;
};

}  // namespace tauline::cluster
