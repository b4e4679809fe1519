#pragma once

#include <map>
#include <optional>
#include <string>

#include "backend/cluster/broker.hpp"

namespace google::protobuf {
class MessageLite;
}

// Messages of any size between workers. None is stored, and any may be lost.
namespace tauline::cluster {

void publish_chunked(Broker& broker, const std::string& subject,
                     const google::protobuf::MessageLite& message, const std::string& reply = {});

/// For one thread.
class ChunkedSubscription {
 public:
  ChunkedSubscription(Broker& broker, const std::string& subject)
      : subscription_(broker.subscribe(subject)) {}

  /// Receives one chunk. If that completes a message, fills it in and returns its reply subject.
  std::optional<std::string> receive(google::protobuf::MessageLite& message, milliseconds timeout);

 private:
  struct PartialMessage {
    std::string bytes;
    std::uint32_t chunks = 0;
    SteadyClock::time_point last_chunk_at;
  };

  std::unique_ptr<Subscription> subscription_;
  std::map<std::string, PartialMessage> partials_;
};

}  // namespace tauline::cluster
