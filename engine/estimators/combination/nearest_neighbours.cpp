#include "estimators/combination/nearest_neighbours.hpp"

#include <algorithm>
#include <numeric>

#include "estimators/combination/constants.hpp"
#include "estimators/combination/sorted_window.hpp"

namespace tauline::detail {

void NearestNeighbours::quantiles(const Point& point, double range, std::span<const double> taus,
                                  std::span<double> out) const {
  const double bandwidth = combination::kBandwidth * (range + 1e-3);
  const auto precision = static_cast<float>(1 / (bandwidth * bandwidth));
  const auto mean_weight = static_cast<float>(combination::kMeanDistanceWeight);
  const auto centre_weight = static_cast<float>(combination::kCentreDistanceWeight);
  const auto per_record = static_cast<float>(combination::kDistancePerRecord);
  const std::array at = {static_cast<float>(point[0]), static_cast<float>(point[1]),
                         static_cast<float>(point[2])};
  thread_local std::vector<float> buffer;
  buffer.resize(values_.size());
  const std::span weights = buffer;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const auto square = [&](std::size_t c) {
      return (coordinates_[c][i] - at[c]) * (coordinates_[c][i] - at[c]);
    };
    const float distance =
        1 + (per_record * static_cast<float>(ages_[i])) +
        (precision * (square(0) + (mean_weight * square(1)) + (centre_weight * square(2))));
    weights[i] = 1 / (distance * distance);
  }
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  for (std::size_t l = 0; l < taus.size(); ++l) {
    const auto found =
        std::lower_bound(weights.begin(), weights.end() - 1, taus[l] * weights.back());
    out[l] = values_[static_cast<std::size_t>(found - weights.begin())];
  }
}

void NearestNeighbours::add(const Point& point, double y, std::size_t capacity) {
  const SortedInsertion insertion(values_, ages_, y, capacity);
  for (std::size_t c = 0; c < point.size(); ++c)
    insertion.apply(coordinates_[c], static_cast<float>(point[c]));
}

void NearestNeighbours::convert(const AsinhTransform& from, const AsinhTransform& to) {
  for (std::vector<float>& column : coordinates_) {
    for (float& z : column) z = static_cast<float>(to.from(from, z));
  }
}

}  // namespace tauline::detail
