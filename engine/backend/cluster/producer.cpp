#include "backend/cluster/producer.hpp"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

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

bool can_join(const v1::Frame& first, const v1::Frame& second) {
  const v1::Text& a = first.text();
  const v1::Text& b = second.text();
  return a.data().ends_with('\n') && b.data().ends_with('\n') && a.header() == b.header() &&
         a.default_time() == b.default_time() &&
         a.dialect().SerializeAsString() == b.dialect().SerializeAsString();
}

}  // namespace

Producer::Producer(const Cluster& cluster, Duration timeout, std::stop_token stop)
    : cluster_(cluster),
      timeout_(timeout),
      stop_(std::move(stop)),
      message_bytes_(
          std::min({kMessageBytes, cluster.broker.most_bytes() / 2, cluster.config.backlog() / 8})),
      assigner_(cluster.model(), cluster.config.partitions(), message_bytes_),
      buffers_(cluster.config.partitions()) {}

Outcome Producer::send(const v1::Frame& frame) {
  const bool named = !frame.producer().empty();
  if (named) {
    storage::Producers::check_name(frame);
    flush();
  }
  const std::string& producer = named ? frame.producer() : name_;
  const std::uint64_t number = named ? frame.sequence() : ++frames_;
  const std::uint32_t partitions = cluster_.config.partitions();
  std::optional<std::uint32_t> all_to;
  if (cluster_.config.spread()) all_to = (partition_of(producer, partitions) + number) % partitions;

  std::vector<std::pair<std::uint32_t, v1::Frame>> parts;
  const std::size_t most = std::min(cluster_.broker.most_bytes(), cluster_.config.backlog() / 2);
  Outcome outcome = assigner_.assign(frame, all_to, [&](std::uint32_t partition, v1::Frame part) {
    part.set_producer(producer);
    part.set_sequence((number << kPartBits) + parts.size());
    if (part.ByteSizeLong() > most) {
      throw InputError(
          fmt::format("a record from line {} on is over {} bytes, which is past the broker's "
                      "max_payload or half the --backlog",
                      std::max<std::uint64_t>(frame.text().first_line(), 1), most));
    }
    parts.emplace_back(partition, std::move(part));
  });
  for (auto& [partition, part] : parts) add(partition, std::move(part));
  if (named) flush();
  return outcome;
}

void Producer::add(std::uint32_t partition, v1::Frame frame) {
  PartitionBuffer& buffer = buffers_[partition];
  if (buffer.open && can_join(*buffer.open, frame) &&
      buffer.open->text().data().size() + frame.text().data().size() <= message_bytes_) {
    *buffer.open->mutable_text()->mutable_data() += frame.text().data();
    return;
  }
  close_frame(partition);
  buffer.open = std::move(frame);
}

void Producer::close_frame(std::uint32_t partition) {
  PartitionBuffer& buffer = buffers_[partition];
  const std::optional<v1::Frame> frame = std::exchange(buffer.open, std::nullopt);
  if (!frame) return;
  if (buffer.message.size() + frame->ByteSizeLong() > message_bytes_) publish(partition);
  if (buffer.message.empty()) {
    buffer.message = formats::kMagic;
    buffer.id =
        fmt::format("{}.{}", absl::WebSafeBase64Escape(frame->producer()), frame->sequence());
  }
  append_delimited(*frame, buffer.message);
  if (2 * buffer.message.size() > message_bytes_) publish(partition);
}

void Producer::publish(std::uint32_t partition) {
  PartitionBuffer& buffer = buffers_[partition];
  if (buffer.message.empty()) return;
  // One at a time for each partition: a message that is tried again must not be overtaken.
  if (buffer.storing.valid()) buffer.storing.get();
  buffer.storing = std::async(
      std::launch::async,
      [this, partition, message = std::exchange(buffer.message, {}), id = buffer.id] {
        retry_for(
            timeout_,
            [&] { cluster_.broker.store(cluster_.names.records(partition), message, id); }, stop_);
      });
}

void Producer::flush() {
  for (std::uint32_t partition = 0; partition < buffers_.size(); ++partition) {
    close_frame(partition);
    publish(partition);
  }
  for (PartitionBuffer& buffer : buffers_) {
    if (buffer.storing.valid()) buffer.storing.get();
  }
}

}  // namespace tauline::cluster
