#pragma once

#include <map>
#include <optional>
#include <string>

#include "backend/cluster/cluster.hpp"

namespace tauline::cluster {

/// Keeps in the bucket how far each file has been sent. Within a generation an entry only moves
/// forward, whoever writes it, so every call is safe to retry. For one thread.
class FileProgress {
 public:
  explicit FileProgress(const Cluster& cluster)
      : broker_(cluster.broker), bucket_(cluster.names.bucket()) {}

  [[nodiscard]] std::optional<v1::FilePosition> read(const std::string& file);
  /// If the generation is not the recorded one, records this position with `end` = 0. Its checksum
  /// lets a later run tell whether the file has been replaced.
  void record_start(v1::FilePosition position);
  /// Records that everything up to the position is in the streams, unless another generation has
  /// started since.
  void record_stored(v1::FilePosition position);

 private:
  struct Entry {
    v1::FilePosition position;
    std::uint64_t revision = 0;  // 0 if there is none.
  };

  using Condition = bool (*)(const v1::FilePosition& known, const v1::FilePosition& given);

  Entry& load(const std::string& file);
  /// Writes the position if there is no entry, or if the condition holds.
  void replace_if(v1::FilePosition position, Condition condition);

  std::shared_ptr<Broker> broker_;
  std::string bucket_;
  std::map<std::string, Entry> cache_;
};

}  // namespace tauline::cluster
