#include "backend/cluster/producer.hpp"

#include <fmt/format.h>

#include <ranges>

#include "backend/cluster/part_position.hpp"
#include "backend/cluster/retry.hpp"
#include "formats/limits.hpp"
#include "storage/producers.hpp"
#include "tauline/error.hpp"
#include "util/wire.hpp"

namespace tauline::cluster {
namespace {

constexpr std::size_t kMessageBytes = 512U << 10U;
// A part's sequence is that of its frame, followed by its own number in this many bits.
constexpr unsigned kPartBits = 24;
// Bounds what an interrupted run sends again.
constexpr std::chrono::seconds kProgressInterval(2);

bool can_join(const v1::Frame& first, const v1::Frame& second) {
  const v1::Text& a = first.text();
  const v1::Text& b = second.text();
  return a.data().ends_with('\n') && b.data().ends_with('\n') && a.header() == b.header() &&
         a.default_time() == b.default_time() &&
         a.dialect().SerializeAsString() == b.dialect().SerializeAsString() &&
         (first.has_position() ? can_append_lines(first.position(), second.position())
                               : !second.has_position());
}

}  // namespace

Producer::Producer(const Cluster& cluster, Duration timeout, std::stop_token stop)
    : cluster_(cluster),
      timeout_(timeout),
      stop_(std::move(stop)),
      message_bytes_(std::min(
          {kMessageBytes, cluster.broker->max_payload() / 2, cluster.config.backlog() / 8})),
      assigner_(cluster.model(),
                {cluster.config.partitions(), cluster.config.spread(), message_bytes_}),
      progress_(cluster),
      buffers_(cluster.config.partitions()) {}

Outcome Producer::send(const v1::Frame& frame) {
  const std::scoped_lock lock(mutex_);
  // Parts of different producers must not be joined.
  const bool named = !frame.producer().empty();
  if (named) {
    storage::Producers::check_name(frame);
    flush_locked();
  }
  const std::string& producer = named ? frame.producer() : name_;
  const std::uint64_t number = named ? frame.sequence() : ++frames_;
  const std::uint64_t turn = partition_of(producer, cluster_.config.partitions()) + number;

  std::vector<std::pair<std::uint32_t, v1::Frame>> parts;
  const std::size_t limit = std::min(cluster_.broker->max_payload(), cluster_.config.backlog() / 2);
  Outcome outcome = assigner_.assign(frame, turn, [&](std::uint32_t partition, v1::Frame part) {
    part.set_producer(producer);
    part.set_sequence((number << kPartBits) + parts.size());
    if (part.ByteSizeLong() > limit) {
      throw InputError(
          fmt::format("a record from line {} on is over {} bytes, which is past the broker's "
                      "max_payload or half the --backlog",
                      std::max<std::uint64_t>(frame.text().first_line(), 1), limit),
          InputError::Code::kTooLarge);
    }
    parts.emplace_back(partition, std::move(part));
  });

  const bool from_file = frame.has_position() && (frame.has_text() || frame.has_batch());
  if (from_file) begin_file(frame.position());
  for (auto& [partition, part] : parts) add(partition, std::move(part));
  if (from_file) {
    if (unrecorded_.empty()) record_due_ = SteadyClock::now() + kProgressInterval;
    unrecorded_[frame.position().file()] = frame.position();
  }
  if (named || (from_file && SteadyClock::now() > record_due_)) flush_locked();
  return outcome;
}

/// Makes sure that the bucket knows a generation before any stream does.
void Producer::begin_file(const v1::FilePosition& position) {
  if (const auto earlier = unrecorded_.find(position.file()); earlier != unrecorded_.end()) {
    if (earlier->second.generation() == position.generation()) return;
    flush_locked();  // A later run will not go back to that generation.
  }
  retry_for(timeout_, [&] { progress_.record_start(position); }, stop_);
}

void Producer::add(std::uint32_t partition, v1::Frame part) {
  PartitionBuffer& buffer = buffers_[partition];
  const std::size_t bytes = part.ByteSizeLong();
  if (buffer.open_frame && buffer.open_frame_bytes + bytes <= message_bytes_ &&
      can_join(*buffer.open_frame, part)) {
    *buffer.open_frame->mutable_text()->mutable_data() += part.text().data();
    if (part.has_position()) append_lines(*buffer.open_frame->mutable_position(), part.position());
    buffer.open_frame_bytes += bytes;
    return;
  }
  close_frame(partition);
  buffer.open_frame = std::move(part);
  buffer.open_frame_bytes = bytes;
}

void Producer::close_frame(std::uint32_t partition) {
  PartitionBuffer& buffer = buffers_[partition];
  const std::optional<v1::Frame> frame = std::exchange(buffer.open_frame, std::nullopt);
  if (!frame) return;
  if (buffer.message.size() + buffer.open_frame_bytes > message_bytes_) publish(partition);
  if (buffer.message.empty()) buffer.message = formats::kMagic;
  append_delimited(*frame, buffer.message);
  if (2 * buffer.message.size() > message_bytes_) publish(partition);
}

void Producer::publish(std::uint32_t partition) {
  PartitionBuffer& buffer = buffers_[partition];
  if (buffer.message.empty()) return;
  // One at a time for each partition: a message that is retried must not be overtaken.
  if (buffer.in_flight.valid()) buffer.in_flight.get();
  buffer.in_flight = std::async(
      std::launch::async, [this, partition, message = std::exchange(buffer.message, {})] {
        const std::string subject = cluster_.names.records(partition);
        retry_for(timeout_, [&] { cluster_.broker->store(subject, message); }, stop_);
      });
}

void Producer::flush() {
  const std::scoped_lock lock(mutex_);
  flush_locked();
}

void Producer::flush_locked() {
  for (std::uint32_t partition = 0; partition < buffers_.size(); ++partition) {
    close_frame(partition);
    publish(partition);
  }
  for (PartitionBuffer& buffer : buffers_) {
    if (buffer.in_flight.valid()) buffer.in_flight.get();
    buffer.in_flight = {};
  }
  for (const v1::FilePosition& position : std::views::values(unrecorded_))
    retry_for(timeout_, [&] { progress_.record_stored(position); }, stop_);
  unrecorded_.clear();
}

std::optional<v1::FilePosition> Producer::position_of(const std::string& file) {
  check_file_name(file);
  const std::scoped_lock lock(mutex_);
  if (unrecorded_.contains(file)) flush_locked();
  return retry_for(timeout_, [&] { return progress_.read(file); }, stop_);
}

}  // namespace tauline::cluster
