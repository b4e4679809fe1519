#pragma once

#include <cstdint>
#include <span>

#include "tauline/detail/batch_histograms.hpp"
#include "tauline/detail/factor_checkpoints.hpp"

namespace tauline::detail {

/// What least squares keeps of the order of its records, from which their correlation is measured.
struct StreamBatches {
  /// Counts records. Empty `weights` mean that all are 1.
  void count(std::size_t added, std::span<const double> weights);
  /// Appends the other's batches, whose records follow those of `factor`.
  void merge(const QrFactor& factor, const StreamBatches& other);
  void decay(double factor);

  bool operator==(const StreamBatches&) const = default;
  void serialize(auto& archive) {
    archive(records, weight, squared_weight, checkpoints, responses);
  }

  std::uint64_t records = 0;
  double weight = 0;
  double squared_weight = 0;
  FactorCheckpoints checkpoints;
  BatchHistograms responses;  ///< Kept only while there are no predictors.
};

}  // namespace tauline::detail
