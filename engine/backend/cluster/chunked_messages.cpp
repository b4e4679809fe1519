#include "backend/cluster/chunked_messages.hpp"

#include "tauline/v1/cluster.pb.h"
#include "util/unique_name.hpp"

namespace tauline::cluster {
namespace {

constexpr std::uint32_t kChunksInFlight = 8;
constexpr std::chrono::seconds kChunkTimeout(30);

}  // namespace

void publish_chunked(Broker& broker, const std::string& subject,
                     const google::protobuf::MessageLite& message, const std::string& reply) {
  const std::string bytes = message.SerializeAsString();
  const std::size_t chunk_bytes = broker.max_payload();
  v1::Chunk chunk;
  if (bytes.size() > chunk_bytes) chunk.set_message(unique_name());
  for (std::size_t first = 0; !chunk.last();
       first += chunk_bytes, chunk.set_index(chunk.index() + 1)) {
    chunk.set_data(bytes.substr(first, chunk_bytes));
    chunk.set_last(bytes.size() - first <= chunk_bytes);
    broker.publish(subject, chunk.SerializeAsString(), reply);
    if ((chunk.index() + 1) % kChunksInFlight == 0) broker.flush();
  }
}

std::optional<std::string> ChunkedSubscription::receive(google::protobuf::MessageLite& message,
                                                        milliseconds timeout) {
  const auto now = SteadyClock::now();
  std::erase_if(partials_, [now](const auto& entry) {
    return now - entry.second.last_chunk_at > kChunkTimeout;
  });
  const std::optional<Message> received = subscription_->next(timeout);
  v1::Chunk chunk;
  if (!received ||
      !chunk.ParseFromArray(received->data.data(), static_cast<int>(received->data.size())))
    return std::nullopt;
  PartialMessage& partial = partials_[chunk.message()];
  const bool in_order = partial.chunks++ == chunk.index();
  partial.bytes += chunk.data();
  partial.last_chunk_at = now;
  if (in_order && !chunk.last()) return std::nullopt;
  const bool complete = in_order && message.ParseFromString(partial.bytes);
  partials_.erase(chunk.message());
  return complete ? std::optional(received->reply) : std::nullopt;
}

}  // namespace tauline::cluster
