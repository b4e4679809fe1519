#include "backend/cluster/stream_reader.hpp"

#include <fmt/format.h>

namespace tauline::cluster {
namespace {

constexpr std::uint64_t kMessagesInRequest = 2048;
constexpr std::size_t kBytesInRequest = 4U << 20U;
constexpr milliseconds kRequestLife(1000);
constexpr milliseconds kReceiveTimeout(100);
constexpr milliseconds kBetweenChecks(2000);

}  // namespace

StreamReader::StreamReader(const Cluster& cluster, Broker broker, std::uint32_t partition,
                           const v1::Progress& start, LossHandler lost)
    : cluster_(&cluster),
      broker_(std::move(broker)),
      partition_(partition),
      stream_(cluster.names.records_stream(partition)),
      lost_(std::move(lost)),
      created_(start.stream_created()),
      sequence_(start.sequence()) {}

void StreamReader::skip_lost(std::uint64_t last) {
  if (last <= sequence_) return;
  if (broker_.holds(stream_, sequence_ + 1))
    throw BrokerError("NATS: the replicas of " + stream_ + " disagree");
  lost_(sequence_ + 1, last);
  sequence_ = last;
}

StreamState StreamReader::check_stream() {
  const std::optional<StreamState> state = broker_.state_of(stream_);
  if (!state) {
    broker_.add_stream(stream_, cluster_->names.records(partition_), cluster_->config.backlog(),
                       cluster_->config.replicas());
    throw BrokerError("NATS: the stream " + stream_ + " was missing");
  }
  if (state->created != created_) {
    if (created_ != 0) lost_(0, 0);
    created_ = state->created;
    sequence_ = 0;
  }
  if (state->last < sequence_)
    throw BrokerError(fmt::format("NATS: {} has lost messages that were applied, from {} on",
                                  stream_, state->last + 1));
  if (state->first > 0) skip_lost(state->first - 1);
  pending_ = state->last - sequence_;
  checked_ = heard_ = SteadyClock::now();
  return *state;
}

StreamReader::Consumer StreamReader::open() {
  check_stream();
  const std::string name = unique_name();
  broker_.add_consumer(stream_, name, sequence_ + 1);
  return {name, broker_.subscribe("_INBOX." + name), 0, 0, {}};
}

void StreamReader::request(Consumer& consumer) const {
  broker_.publish(fmt::format("$JS.API.CONSUMER.MSG.NEXT.{}.{}", stream_, consumer.name),
                  fmt::format(R"({{"batch":{},"max_bytes":{},"expires":{}}})", kMessagesInRequest,
                              std::max(kBytesInRequest, 2 * broker_.most_bytes()),
                              Duration(kRequestLife).count()),
                  "_INBOX." + consumer.name);
  consumer.outstanding = kMessagesInRequest;
  consumer.deadline = SteadyClock::now() + (2 * kRequestLife);
}

std::optional<Message> StreamReader::next() {
  // It is put back only if all goes well.
  std::optional<Consumer> consumer = std::exchange(consumer_, std::nullopt);
  if (!consumer) consumer = open();
  if (consumer->outstanding == 0) request(*consumer);
  std::optional<Message> message = consumer->inbox.next(kReceiveTimeout);
  const auto now = SteadyClock::now();
  if (!message) {
    if (now < consumer->deadline) consumer_ = std::move(consumer);
    return std::nullopt;
  }
  if (!message->place) {
    // The request is over. A quiet consumer may sit on a replica that is cut off, or past a purge.
    const bool quiet = consumer->outstanding == kMessagesInRequest;
    consumer->outstanding = 0;
    const std::uint64_t before = pending_;
    const bool stuck =
        quiet && now - checked_ > kBetweenChecks && check_stream().last > sequence_ && before > 0;
    if (!stuck) consumer_ = std::move(consumer);
    return std::nullopt;
  }
  const Message::Place& place = *message->place;
  if (place.delivery != ++consumer->delivered) return std::nullopt;
  --consumer->outstanding;
  skip_lost(place.sequence - 1);
  consumer_ = std::move(consumer);
  heard_ = now;
  if (place.sequence <= sequence_) return std::nullopt;
  sequence_ = place.sequence;
  pending_ = place.pending;
  return message;
}

}  // namespace tauline::cluster
