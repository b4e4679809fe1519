#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "util/unique_name.hpp"

namespace tauline::cluster {

/// The partition of a key, whose values are joined by the byte 0xff.
[[nodiscard]] std::uint32_t partition_of(std::string_view key, std::uint32_t partitions);

/// The names of a cluster's streams, bucket and subjects. Stored clusters depend on them.
class Names {
 public:
  /// Throws std::invalid_argument unless the name is valid in a subject.
  explicit Names(const std::string& cluster);

  [[nodiscard]] const std::string& cluster() const { return cluster_; }
  [[nodiscard]] std::string bucket() const { return "tauline-" + cluster_; }
  [[nodiscard]] std::string records_stream(std::uint32_t partition) const {
    return bucket() + "-" + std::to_string(partition);
  }
  [[nodiscard]] std::string checkpoint_stream() const { return bucket() + "-checkpoints"; }

  [[nodiscard]] std::string records(std::uint32_t partition) const {
    return subject("records." + std::to_string(partition));
  }
  [[nodiscard]] std::string checkpoints(std::uint32_t partition) const {
    return subject("checkpoints." + std::to_string(partition));
  }
  [[nodiscard]] std::string all_checkpoints() const { return subject("checkpoints.*"); }
  [[nodiscard]] std::string reports() const { return subject("bulletins"); }
  [[nodiscard]] std::string queries() const { return subject("questions"); }

 private:
  [[nodiscard]] std::string subject(const std::string& rest) const {
    return "tauline." + cluster_ + "." + rest;
  }

  std::string cluster_;
};

}  // namespace tauline::cluster
