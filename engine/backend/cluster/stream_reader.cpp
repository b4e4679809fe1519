#include "backend/cluster/stream_reader.hpp"

#include <algorithm>

namespace tauline::cluster {
namespace {

constexpr std::uint64_t kMessagesInRequest = 2048;
constexpr std::size_t kBytesInRequest = 4U << 20U;
constexpr milliseconds kRequestExpiry(1000);
constexpr milliseconds kReceiveTimeout(100);
constexpr milliseconds kStreamCheckInterval(2000);
// For the precision of Broker::stored_at, and the clocks of two streams' leaders.
constexpr Duration kCheckpointTimeMargin = std::chrono::seconds(1);

}  // namespace

StreamReader::StreamReader(const Cluster& cluster, std::shared_ptr<Broker> broker,
                           std::uint32_t partition, const v1::Lease& lease, LossHandlers on_loss)
    : cluster_(&cluster),
      broker_(std::move(broker)),
      partition_(partition),
      stream_(cluster.names.records_stream(partition)),
      on_loss_(std::move(on_loss)),
      checkpoint_chunk_(lease.chunks().empty() ? 0 : lease.chunks(0)),
      sequence_(lease.progress().sequence()),
      latest_time_(lease.progress().latest_time()),
      created_(lease.progress().stream_created()),
      // The last holder may have died between its commit and its purge, with the stream full.
      purge_through_(sequence_) {}

void StreamReader::store_in(v1::Progress& progress) const {
  progress.set_sequence(sequence_);
  progress.set_latest_time(latest_time_);
  progress.set_stream_created(created_);
}

void StreamReader::restart_after(std::uint64_t sequence) {
  on_loss_.replaced();
  sequence_ = sequence;
  purge_through_ = 0;
}

void StreamReader::skip_lost(std::uint64_t last) {
  if (last <= sequence_) return;
  if (broker_->stored_at(stream_, sequence_ + 1))
    throw BrokerError("NATS: the replicas of " + stream_ + " disagree");
  on_loss_.removed(sequence_ + 1, last);
  sequence_ = last;
}

StreamState StreamReader::check_stream() {
  const std::optional<StreamState> state = broker_->state_of(stream_);
  if (!state) {
    was_missing_ = true;
    broker_->add_stream(stream_, cluster_->names.records(partition_), cluster_->config.backlog(),
                        cluster_->config.replicas());
    throw BrokerError("NATS: the stream " + stream_ + " was missing");
  }
  // Leases of format 1 have no time, but all that a checkpoint covers was stored before it.
  if (latest_time_ == 0 && sequence_ > 0 && checkpoint_chunk_ > 0) {
    if (const auto time =
            broker_->stored_at(cluster_->names.checkpoint_stream(), checkpoint_chunk_))
      latest_time_ = *time + kCheckpointTimeMargin.count();
  }
  // A new stream may have no message to be recognised by. An empty state alone proves nothing, as a
  // replica that is catching up reports one too.
  if (sequence_ == 0 ? was_missing_ : state->last == 0 && state->created != created_)
    restart_after(0);
  was_missing_ = false;
  if (std::exchange(created_, state->created) != state->created) verified_ = false;
  if (state->first > 0) skip_lost(state->first - 1);
  pending_ = state->last - std::min(state->last, sequence_);
  last_contact_ = last_check_ = SteadyClock::now();
  return *state;
}

StreamReader::Cursor StreamReader::open() {
  verified_ = false;
  const StreamState state = check_stream();
  // Starting one message early shows whether the stream still has the one that was read.
  const std::uint64_t first =
      rescan_ ? 1 : std::max<std::uint64_t>(std::min(sequence_, state.last), 1);
  Cursor cursor{
      broker_->consume(stream_, first), first <= std::max<std::uint64_t>(state.first, 1), 0, 0, {}};
  verified_ = sequence_ == 0 || state.first > sequence_;
  return cursor;
}

/// An idle consumer may be on a replica that is cut off, or behind a purge.
bool StreamReader::needs_reopening() {
  if (SteadyClock::now() - last_check_ <= kStreamCheckInterval) return false;
  const bool had_pending = pending_ > 0;
  const std::int64_t created = created_;
  const StreamState state = check_stream();
  return state.created != created || (had_pending && pending_ > 0);
}

void StreamReader::purge_read_messages() {
  purge_through_ = sequence_;
  purge_if_due();
}

void StreamReader::purge_if_due() {
  if (purge_through_ == 0 || !verified_) return;
  // In a stream that has just been replaced, these sequences would be unread messages.
  const std::optional<StreamState> state = broker_->state_of(stream_);
  if (!state || state->created != created_ || state->last < purge_through_) {
    verified_ = false;
    cursor_.reset();
    return;
  }
  if (state->first <= purge_through_) broker_->purge(stream_, purge_through_ + 1, {});
  purge_through_ = 0;
}

std::optional<Message> StreamReader::next() {
  if (cursor_) purge_if_due();
  // The cursor is put back only if all goes well.
  std::optional<Cursor> cursor = std::exchange(cursor_, std::nullopt);
  if (!cursor) cursor = open();
  if (cursor->outstanding == 0) {
    cursor->consumer->request(
        kMessagesInRequest, std::max(kBytesInRequest, 2 * broker_->max_payload()), kRequestExpiry);
    cursor->outstanding = kMessagesInRequest;
    cursor->deadline = SteadyClock::now() + (2 * kRequestExpiry);
  }
  std::optional<Message> message = cursor->consumer->next(kReceiveTimeout);
  if (!message) {
    if (SteadyClock::now() < cursor->deadline) cursor_ = std::move(cursor);
    return std::nullopt;
  }
  if (!message->metadata) {
    const bool idle = std::exchange(cursor->outstanding, 0) == kMessagesInRequest;
    if (!idle || !needs_reopening()) cursor_ = std::move(cursor);
    return std::nullopt;
  }
  const Message::Metadata& metadata = *message->metadata;
  if (metadata.delivery != ++cursor->delivered) return std::nullopt;
  --cursor->outstanding;
  if (metadata.sequence <= sequence_ && metadata.time > latest_time_) {
    // Reading must go on from the first such message, which may be an earlier one.
    rescan_ = !cursor->from_start && cursor->delivered == 1;
    if (rescan_) return std::nullopt;
    restart_after(metadata.sequence - 1);
  }
  skip_lost(metadata.sequence - 1);
  cursor_ = std::move(cursor);
  last_contact_ = SteadyClock::now();
  verified_ = verified_ || metadata.sequence >= sequence_;
  if (metadata.sequence <= sequence_) return std::nullopt;
  rescan_ = false;
  sequence_ = metadata.sequence;
  latest_time_ = std::max(latest_time_, metadata.time);
  pending_ = metadata.pending;
  return message;
}

}  // namespace tauline::cluster
