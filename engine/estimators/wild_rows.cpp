#include "estimators/wild_rows.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "estimators/reductions.hpp"
#include "estimators/robust_spread.hpp"

namespace tauline::detail {
namespace {

constexpr std::size_t kRowsForMedian = 31;
constexpr std::size_t kRowsPerWild = 200;
// Fewer ordinary rows than this cannot identify the slope without the far ones.
constexpr std::size_t kLeastOrdinary = 16;

struct Pull {
  double distance;
  std::size_t row;
};

}  // namespace

std::size_t set_aside_wild_rows(const Rows& rows, std::span<double> weights) {
  const std::size_t most = std::max<std::size_t>(1, rows.size() / kRowsPerWild);
  std::size_t count = 0;
  std::vector<double> some(kRowsForMedian);
  std::vector<Pull> pulls;
  for (std::size_t j = 0; j < rows.predictors(); ++j) {
    for (std::size_t k = 0; k < some.size(); ++k)
      some[k] = rows.x(k * rows.size() / some.size(), j);
    const double median = median_of(some);
    const Pulls all = pulls_of(&rows.x(0, j), weights, median);
    if (all.largest * static_cast<double>(most + 1) < all.total) continue;
    pulls.clear();
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double distance = std::min(std::abs(rows.x(i, j) - median), 1e200);
      if (distance > 0 && weights[i] > 0) pulls.push_back({distance, i});
    }
    if (pulls.size() < most + kLeastOrdinary) continue;
    const auto far_end = pulls.begin() + static_cast<std::ptrdiff_t>(most);
    std::ranges::partial_sort(pulls, far_end, std::greater(), &Pull::distance);
    double rest = 0;
    double rest_weight = 0;
    for (std::size_t k = pulls.size(); k-- > 0;) {
      const double weight = weights[pulls[k].row];
      // A heavy row is many records; it is not wild for its weight alone.
      const double typical_weight = rest_weight / static_cast<double>(pulls.size() - k);
      if (k < most && pulls[k].distance * std::min(weight, typical_weight) > rest) {
        for (std::size_t wild = 0; wild <= k; ++wild) weights[pulls[wild].row] = 0;
        count += k + 1;
        break;
      }
      rest += pulls[k].distance * weight;
      rest_weight += weight;
    }
  }
  return count;
}

}  // namespace tauline::detail
