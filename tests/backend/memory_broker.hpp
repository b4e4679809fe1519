#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "backend/cluster/broker.hpp"

namespace tauline::cluster {

/// A Broker in memory that can be made to fail. Make it with std::make_shared.
class MemoryBroker : public Broker, public std::enable_shared_from_this<MemoryBroker> {
 public:
  enum class Operation : std::uint8_t { kAppend, kCompareAndSwap, kPurge };
  enum class Fault : std::uint8_t {
    kLostRequest,          ///< The call has no effect, and throws.
    kLostAcknowledgement,  ///< The call takes effect, and throws.
    kSequenceZero,         ///< An append has no effect, but is acknowledged with sequence 0.
  };

  /// Applies to the next `count` such calls whose subject, key or stream contains `target`.
  void inject(Operation operation, const std::string& target, Fault fault, int count = 1);
  /// Returns how many injected faults had not happened.
  int clear_faults();
  [[nodiscard]] int refusals() const;

  // What an operator or a failing server can do to a stream.
  void delete_stream(const std::string& stream);
  void change_creation_time(const std::string& stream);
  void roll_back(const std::string& stream, std::uint64_t last);

  [[nodiscard]] std::vector<std::string> messages(const std::string& stream) const;

  std::shared_ptr<Broker> new_connection() override { return shared_from_this(); }
  [[nodiscard]] std::size_t max_payload() const override { return 16U << 10U; }
  void publish(const std::string& subject, std::string_view data,
               const std::string& reply) override;
  void flush() override {}
  std::unique_ptr<Subscription> subscribe(const std::string& subject) override;
  void add_stream(const std::string& name, const std::string& subject, std::uint64_t max_bytes,
                  std::uint32_t replicas) override;
  std::optional<StreamState> state_of(const std::string& stream) override;
  Message fetch(const std::string& stream, std::uint64_t sequence) override;
  std::optional<std::int64_t> stored_at(const std::string& stream, std::uint64_t sequence) override;
  void purge(const std::string& stream, std::uint64_t before, const std::string& subject) override;
  std::unique_ptr<Consumer> consume(const std::string& stream, std::uint64_t first) override;
  void add_bucket(const std::string& /*name*/, std::uint32_t /*replicas*/) override {}
  std::optional<KeyEntry> get(const std::string& bucket, const std::string& key) override;
  void put(const std::string& bucket, const std::string& key, std::string_view value) override;
  std::optional<std::uint64_t> compare_and_swap(const std::string& bucket, const std::string& key,
                                                std::string_view value,
                                                std::uint64_t revision) override;
  std::vector<std::string> keys(const std::string& bucket, const std::string& prefix) override;
  void remove(const std::string& bucket, const std::string& key, std::uint64_t revision) override;

 protected:
  std::uint64_t append(const std::string& subject, std::string_view data) override;

 private:
  class MemorySubscription;
  class MemoryConsumer;

  struct Stored {
    std::string subject;
    std::string data;
    std::int64_t time;
  };
  struct Stream {
    std::string subject;  // It may end in "*".
    std::uint64_t max_bytes = 0;
    std::int64_t created = 0;
    std::int64_t consumers_since = 0;  // Consumers made before this are gone.
    std::uint64_t last = 0;
    std::map<std::uint64_t, Stored> messages;
  };
  struct Injection {
    Operation operation;
    std::string target;
    Fault fault;
    int count;
  };

  // These need the lock.
  /// Throws if the request is to be lost.
  std::optional<Fault> take_fault(Operation operation, const std::string& target);
  Stream& stream_named(const std::string& name);
  std::int64_t tick();

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Stream> streams_;
  std::map<std::string, std::map<std::string, KeyEntry>> buckets_;
  std::multimap<std::string, std::weak_ptr<std::deque<Message>>> subscribers_;
  std::vector<Injection> injections_;
  std::uint64_t revision_ = 0;
  std::int64_t time_ = 0;
  int refusals_ = 0;
};

}  // namespace tauline::cluster
