#pragma once

#include <nats/nats.h>

#include <memory>

#include "backend/cluster/broker.hpp"
#include "backend/cluster/options.hpp"

namespace tauline::cluster {

/// Owns an object that libnats returns through an out-parameter.
template <class Object, void (*kDestroy)(Object*)>
class NatsHandle {
 public:
  NatsHandle() = default;
  NatsHandle(const NatsHandle&) = delete;
  NatsHandle(NatsHandle&&) = delete;
  NatsHandle& operator=(const NatsHandle&) = delete;
  NatsHandle& operator=(NatsHandle&&) = delete;
  ~NatsHandle() {
    if (object_ != nullptr) kDestroy(object_);
  }

  [[nodiscard]] Object** out() { return &object_; }
  [[nodiscard]] Object* get() const { return object_; }
  Object* operator->() const { return object_; }

 private:
  Object* object_ = nullptr;
};

using NatsMessage = NatsHandle<natsMsg, natsMsg_Destroy>;

/// The Broker on libnats. It must outlive its subscriptions and consumers.
class NatsBroker : public Broker {
 public:
  /// Throws BrokerError if no server answers, and another exception if credentials or certificates
  /// are refused.
  explicit NatsBroker(const BrokerOptions& options);

  // In nats_connection.cpp.
  std::shared_ptr<Broker> new_connection() override;
  [[nodiscard]] std::size_t max_payload() const override;
  void publish(const std::string& subject, std::string_view data,
               const std::string& reply) override;
  void flush() override;
  std::unique_ptr<Subscription> subscribe(const std::string& subject) override;

  // In nats_jet_stream.cpp.
  void add_stream(const std::string& name, const std::string& subject, std::uint64_t max_bytes,
                  std::uint32_t replicas) override;
  std::optional<StreamState> state_of(const std::string& stream) override;
  Message fetch(const std::string& stream, std::uint64_t sequence) override;
  std::optional<std::int64_t> stored_at(const std::string& stream, std::uint64_t sequence) override;
  void purge(const std::string& stream, std::uint64_t before, const std::string& subject) override;
  std::unique_ptr<Consumer> consume(const std::string& stream, std::uint64_t first) override;
  void add_bucket(const std::string& name, std::uint32_t replicas) override;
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
  BrokerOptions options_;
  NatsHandle<natsConnection, natsConnection_Destroy> connection_;
  NatsHandle<jsCtx, jsCtx_Destroy> jet_stream_;
};

/// Unless the status is good, throws a BrokerError that says "cannot <action>".
void check_nats(natsStatus status, std::string_view action, jsErrCode code = {});
[[nodiscard]] Message to_message(const std::shared_ptr<NatsMessage>& message);

}  // namespace tauline::cluster
