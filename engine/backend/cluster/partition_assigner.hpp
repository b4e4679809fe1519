#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "formula/column_types.hpp"
#include "tauline/engine.hpp"
#include "tauline/v1/ingest.pb.h"

namespace tauline::cluster {

/// Checks the records of a frame as a worker would, and splits it into parts for the partitions.
/// Text stays text, so a worker parses just what a replay would.
class PartitionAssigner {
 public:
  struct Options {
    std::uint32_t partitions;
    /// Ignore keys. A record's partition follows from its position in its file, if it has one.
    bool spread;
    /// No part is much larger, unless one record is.
    std::size_t max_part_bytes;
  };
  /// Takes a partition's number and a part. The parts of one partition come in order.
  using PartHandler = std::function<void(std::uint32_t, v1::Frame)>;

  PartitionAssigner(const Model& model, const Options& options);

  /// When spreading, a frame without a position goes whole to the partition `turn`, modulo their
  /// number. Throws InputError, having assigned nothing, if the frame is invalid.
  Outcome assign(const v1::Frame& frame, std::uint64_t turn, const PartHandler& take);

 private:
  [[nodiscard]] std::uint32_t spread_partition(const v1::Frame& frame, std::uint64_t turn,
                                               std::uint64_t block) const;
  void assign_text(const v1::Frame& frame, const Batch& batch, std::uint64_t turn,
                   const PartHandler& take) const;
  void assign_batch(const v1::Frame& frame, const Batch& batch, std::uint64_t turn,
                    const PartHandler& take) const;
  void assign_rows(const v1::Frame& frame, std::span<const int> rows, std::uint32_t partition,
                   const PartHandler& take) const;

  Plan plan_;
  ColumnTypes types_;
  Options options_;
};

}  // namespace tauline::cluster
