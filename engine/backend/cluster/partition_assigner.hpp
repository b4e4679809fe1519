#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "formula/column_types.hpp"
#include "tauline/engine.hpp"
#include "tauline/v1/ingest.pb.h"

namespace tauline::cluster {

/// Checks the records of frames as a worker would, and shares them out among the partitions. Text
/// stays text, so a worker reads just what a replay would.
class PartitionAssigner {
 public:
  /// Takes some records for a partition. Those of one partition come in order.
  using PartHandler = std::function<void(std::uint32_t, v1::Frame)>;

  /// No frame that it makes is much over `most_bytes`, unless one record is.
  PartitionAssigner(const Model& model, std::uint32_t partitions, std::size_t most_bytes);

  /// With `all_to`, keys do not matter. Throws InputError, having assigned nothing, if the frame is
  /// unfit.
  Outcome assign(const v1::Frame& frame, std::optional<std::uint32_t> all_to,
                 const PartHandler& take);

 private:
  void assign_text(const v1::Text& text, const Batch& batch,
                   std::span<const std::uint32_t> partition_of_row, const PartHandler& take) const;
  void assign_rows(const v1::RecordBatch& records, std::span<const int> rows,
                   std::uint32_t partition, const PartHandler& take) const;

  Plan plan_;
  ColumnTypes types_;
  std::uint32_t partitions_;
  std::size_t most_bytes_;
};

}  // namespace tauline::cluster
