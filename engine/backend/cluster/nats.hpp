#pragma once

#include <nats/nats.h>

#include <memory>

#include "backend/cluster/broker.hpp"

// What the files that call the C library share.
namespace tauline::cluster {

/// Owns what a call of the library makes.
template <class Object, void (*kDestroy)(Object*)>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned(Owned&&) = delete;
  Owned& operator=(const Owned&) = delete;
  Owned& operator=(Owned&&) = delete;
  ~Owned() {
    if (object_ != nullptr) kDestroy(object_);
  }

  [[nodiscard]] Object** out() { return &object_; }
  [[nodiscard]] Object* get() const { return object_; }
  Object* operator->() const { return object_; }

 private:
  Object* object_ = nullptr;
};

using OwnedMessage = Owned<natsMsg, natsMsg_Destroy>;

struct Broker::Handles {
  Owned<natsConnection, natsConnection_Destroy> connection;
  Owned<jsCtx, jsCtx_Destroy> jet_stream;
};

/// How long a request waits for its answer.
inline constexpr milliseconds kRequestTimeout(2000);

/// Throws BrokerError, saying what could not be done, unless the status is good.
void check(natsStatus status, std::string_view action, jsErrCode code = {});
[[nodiscard]] Message message_of(const std::shared_ptr<OwnedMessage>& message);

}  // namespace tauline::cluster
