#pragma once

#include <map>
#include <optional>
#include <string>

#include "cluster/broker.hpp"

namespace google::protobuf {
class MessageLite;
}

// Messages of any size between workers. None is stored, and any may be lost.
namespace tauline::cluster {

void post(const Broker& broker, const std::string& subject,
          const google::protobuf::MessageLite& message, const std::string& reply = {});

/// For one thread.
class Mailbox {
 public:
  Mailbox(const Broker& broker, const std::string& subject)
      : subscription_(broker.subscribe(subject)) {}

  /// Takes one piece. If that completes a message, fills it in and returns its reply subject.
  std::optional<std::string> receive(google::protobuf::MessageLite& message, milliseconds patience);

 private:
  struct Partial {
    std::string bytes;
    std::uint32_t pieces = 0;
    SteadyClock::time_point heard;
  };

  Subscription subscription_;
  std::map<std::string, Partial> partials_;
};

}  // namespace tauline::cluster
