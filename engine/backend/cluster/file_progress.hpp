#pragma once

#include <map>
#include <optional>
#include <string>

#include "backend/cluster/cluster.hpp"

namespace tauline::cluster {

/// Keeps in the bucket how far each file has been sent. An entry only moves forward, whoever writes
/// it, so every call is safe to retry. For one thread.
class FileProgress {
 public:
  explicit FileProgress(const Cluster& cluster)
      : broker_(cluster.broker), bucket_(cluster.names.bucket()) {}

  /// A position with `line_ends` = {0} comes from record_start().
  [[nodiscard]] std::optional<v1::FilePosition> read(const std::string& file);
  /// Records the position of a generation's first frame, of which nothing need be stored yet. Its
  /// checksum lets a later run tell whether the file has been replaced.
  void record_start(v1::FilePosition position);
  /// Records that everything up to the position is in the streams.
  void record_stored(v1::FilePosition position);

 private:
  struct Entry {
    v1::FilePosition position;
    std::uint64_t revision = 0;  // 0 if there is none.
  };

  Entry& load(const std::string& file);
  void advance(const v1::FilePosition& position);

  std::shared_ptr<Broker> broker_;
  std::string bucket_;
  std::map<std::string, Entry> cache_;
};

}  // namespace tauline::cluster
