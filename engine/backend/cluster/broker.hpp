#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "backend/cluster/options.hpp"

namespace tauline::cluster {

using std::chrono::milliseconds;
using SteadyClock = std::chrono::steady_clock;

/// The broker did not do what was asked, or did not say that it had. Trying again may work.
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
  std::shared_ptr<void> owner;
  std::string_view data;
  std::string reply;
  /// Where it stands in a stream, if a consumer delivered it.
  struct Place {
    std::uint64_t sequence;
    std::uint64_t delivery;  ///< Counts that consumer's messages from 1.
    std::uint64_t pending;
    std::int64_t time;
  };
  std::optional<Place> place;
};

class Subscription {
 public:
  explicit Subscription(std::shared_ptr<void> handle) : handle_(std::move(handle)) {}
  /// Empty if none came in time.
  [[nodiscard]] std::optional<Message> next(milliseconds timeout) const;

 private:
  std::shared_ptr<void> handle_;
};

struct StreamState {
  std::int64_t created;
  std::uint64_t first;
  std::uint64_t last;
  std::vector<std::string> subjects;
};

struct KeyEntry {
  std::string value;
  std::uint64_t revision;
};

/// A connection to NATS, which comes back by itself after it is lost. Any thread may call it. Calls
/// throw BrokerError; credentials or certificates that are no good give a std::runtime_error.
class Broker {
 public:
  explicit Broker(const BrokerOptions& options);

  /// The largest payload that leaves room for headers.
  [[nodiscard]] std::size_t most_bytes() const;

  void publish(const std::string& subject, std::string_view data,
               const std::string& reply = {}) const;
  /// Returns once the server has read all that was published.
  void flush() const;
  [[nodiscard]] Subscription subscribe(const std::string& subject) const;

  /// A stream that is full refuses new messages. `most` is 0 for no limit.
  void add_stream(const std::string& name, const std::string& subject, std::uint64_t most,
                  std::uint32_t replicas) const;
  /// Empty if there is no such stream. It lists the subjects that match the filter, if any.
  [[nodiscard]] std::optional<StreamState> state_of(const std::string& stream,
                                                    const std::string& filter = {}) const;
  /// Returns the message's sequence. One with the id of a recent message is not stored again.
  // NOLINTNEXTLINE(*-nodiscard)
  std::uint64_t store(const std::string& subject, std::string_view data,
                      const std::string& id = {}) const;
  /// From any replica.
  [[nodiscard]] Message fetch(const std::string& stream, std::uint64_t sequence) const;
  /// As the stream's leader sees it.
  [[nodiscard]] bool holds(const std::string& stream, std::uint64_t sequence) const;
  /// Removes the messages before this one; only those of the subject, if it is given.
  void purge(const std::string& stream, std::uint64_t before,
             const std::string& subject = {}) const;
  /// Makes a consumer that needs no acknowledgements and goes away when it is left alone.
  void add_consumer(const std::string& stream, const std::string& name, std::uint64_t first) const;

  void add_bucket(const std::string& name, std::uint32_t replicas) const;
  [[nodiscard]] std::optional<KeyEntry> get(const std::string& bucket,
                                            const std::string& key) const;
  /// Returns the new revision, or nothing if the key was not at `revision`; 0 stands for absent.
  [[nodiscard]] std::optional<std::uint64_t> swap(const std::string& bucket, const std::string& key,
                                                  std::string_view value,
                                                  std::uint64_t revision) const;
  void put(const std::string& bucket, const std::string& key, std::string_view value) const;
  /// Those that start with the prefix, which ends in a dot.
  [[nodiscard]] std::vector<std::string> keys(const std::string& bucket,
                                              const std::string& prefix) const;
  /// Leaves the key if it has changed since that revision.
  void forget(const std::string& bucket, const std::string& key, std::uint64_t revision) const;

 private:
  struct Handles;
  std::shared_ptr<Handles> handles_;
};

}  // namespace tauline::cluster
