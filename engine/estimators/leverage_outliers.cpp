#include "estimators/leverage_outliers.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "estimators/reductions.hpp"
#include "estimators/robust_spread.hpp"

namespace tauline::detail {
namespace {

constexpr std::size_t kRowsForMedian = 31;
constexpr std::size_t kRowsPerOutlier = 200;
// Fewer ordinary rows than this cannot identify the slope without the far ones.
constexpr std::size_t kMinOrdinaryRows = 16;

struct RowDistance {
  double distance;
  std::size_t row;
};

}  // namespace

std::size_t set_aside_leverage_outliers(const Rows& rows, std::span<double> weights) {
  const std::size_t max_outliers = std::max<std::size_t>(1, rows.size() / kRowsPerOutlier);
  std::size_t count = 0;
  std::vector<double> sample(kRowsForMedian);
  std::vector<RowDistance> distances;
  for (std::size_t j = 0; j < rows.predictors(); ++j) {
    for (std::size_t k = 0; k < sample.size(); ++k)
      sample[k] = rows.x(k * rows.size() / sample.size(), j);
    const double median = median_of(sample);
    const WeightedDistances all = weighted_distances(&rows.x(0, j), weights, median);
    if (all.largest * static_cast<double>(max_outliers + 1) < all.total) continue;
    distances.clear();
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double distance = std::min(std::abs(rows.x(i, j) - median), 1e200);
      if (distance > 0 && weights[i] > 0) distances.push_back({distance, i});
    }
    if (distances.size() < max_outliers + kMinOrdinaryRows) continue;
    const auto far_end = distances.begin() + static_cast<std::ptrdiff_t>(max_outliers);
    std::ranges::partial_sort(distances, far_end, std::greater(), &RowDistance::distance);
    double rest = 0;
    double rest_weight = 0;
    for (std::size_t k = distances.size(); k-- > 0;) {
      const double weight = weights[distances[k].row];
      // A heavy row stands for many records, so its weight alone does not make it an outlier.
      const double typical_weight = rest_weight / static_cast<double>(distances.size() - k);
      if (k < max_outliers && distances[k].distance * std::min(weight, typical_weight) > rest) {
        for (std::size_t i = 0; i <= k; ++i) weights[distances[i].row] = 0;
        count += k + 1;
        break;
      }
      rest += distances[k].distance * weight;
      rest_weight += weight;
    }
  }
  return count;
}

}  // namespace tauline::detail
