#include "tauline/detail/stream_batches.hpp"

#include <numeric>

namespace tauline::detail {

void StreamBatches::count(std::size_t added, std::span<const double> weights) {
  records += added;
  if (weights.empty()) {
    weight += static_cast<double>(added);
    squared_weight += static_cast<double>(added);
    return;
  }
  weight += std::reduce(weights.begin(), weights.end());
  squared_weight += std::transform_reduce(weights.begin(), weights.end(), weights.begin(), 0.0);
}

void StreamBatches::merge(const QrFactor& factor, const StreamBatches& other) {
  records += other.records;
  weight += other.weight;
  squared_weight += other.squared_weight;
  checkpoints.merge(factor, other.checkpoints);
  responses.merge(other.responses);
}

void StreamBatches::decay(double factor) {
  weight *= factor;
  squared_weight *= factor * factor;
  checkpoints.decay(factor);
  responses.decay(factor);
}

}  // namespace tauline::detail
