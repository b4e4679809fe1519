#pragma once

#include <fmt/format.h>

#include <thread>

#include "backend/cluster/producer.hpp"
#include "backend/memory_broker.hpp"
#include "support/engine.hpp"

namespace tauline::cluster {

using Operation = MemoryBroker::Operation;
using Fault = MemoryBroker::Fault;

inline constexpr std::chrono::seconds kTestTimeout(60);

/// A new cluster on a MemoryBroker, for the model `--y y --by key`.
struct MemoryCluster {
  explicit MemoryCluster(std::uint32_t partitions, bool spread = false,
                         std::uint64_t backlog = kDefaultBacklog)
      : options{.broker = {},
                .name = "test",
                .partitions = partitions,
                .replicas = 1,
                .backlog = backlog,
                .spread = spread},
        cluster(Cluster::join(broker, options, {.y = "y", .by = {"key"}}, {})) {}

  [[nodiscard]] Producer producer() const { return {cluster, kTestTimeout}; }
  [[nodiscard]] std::string stream(std::uint32_t partition = 0) const {
    return cluster.names.records_stream(partition);
  }
  /// The frames in a partition's stream.
  [[nodiscard]] std::vector<v1::Frame> parts(std::uint32_t partition) const {
    std::vector<v1::Frame> frames;
    for (const std::string& message : broker->messages(stream(partition)))
      frames.append_range(formats::frames_of(message, {}, {}));
    return frames;
  }

  std::shared_ptr<MemoryBroker> broker = std::make_shared<MemoryBroker>();
  ClusterOptions options;
  Cluster cluster;
};

/// Simulated CSV lines of seven keys, all different.
inline std::string keyed_lines(int count, int first = 0) {
  std::string data;
  for (int i = first; i < first + count; ++i) data += fmt::format("k{},{}\n", i * i % 13, i);
  return data;
}

inline v1::Frame csv_frame(std::string_view data) {
  v1::Frame frame;
  v1::Text& text = *frame.mutable_text();
  text.mutable_dialect()->set_format(v1::Dialect::CSV);
  text.mutable_dialect()->set_delimiter(",");
  text.mutable_dialect()->set_decimal(".");
  text.set_header("key,y\n");
  text.set_first_line(2);
  text.set_data(std::string(data));
  return frame;
}

/// Its checksum is just the end.
inline v1::FilePosition position_at(std::uint64_t end, std::uint64_t generation = 1) {
  v1::FilePosition position;
  position.set_file("log");
  position.set_generation(generation);
  position.set_end(end);
  position.set_checksum(end);
  return position;
}

/// The bytes of the file's data from `begin` to `end`, with their position.
inline v1::Frame frame_of_file(std::string_view data, std::size_t begin, std::size_t end,
                               std::uint64_t generation = 1) {
  v1::Frame frame = csv_frame(data.substr(begin, end - begin));
  *frame.mutable_position() = position_at(end, generation);
  return frame;
}

[[nodiscard]] inline bool eventually(const std::function<bool()>& condition) {
  for (const auto deadline = SteadyClock::now() + kTestTimeout; !condition();) {
    if (SteadyClock::now() > deadline) return false;
    std::this_thread::sleep_for(milliseconds(2));
  }
  return true;
}

}  // namespace tauline::cluster
