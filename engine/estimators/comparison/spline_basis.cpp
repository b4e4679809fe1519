#include "estimators/comparison/spline_basis.hpp"

#include <algorithm>
#include <cmath>

namespace tauline::detail {
namespace {

constexpr std::size_t kRowsForRanks = 4096;
constexpr std::size_t kMostPieces = 8;

std::vector<double> midranks(const std::vector<double>& values, double least, double greatest) {
  // The extremes are there so that a rare value has a rank of its own.
  std::vector<double> sorted = {least, greatest};
  const std::size_t count = std::min(values.size(), kRowsForRanks);
  for (std::size_t k = 0; k < count; ++k) sorted.push_back(values[k * values.size() / count]);
  std::ranges::sort(sorted);
  std::vector<double> ranks(values.size());
  std::ranges::transform(values, ranks.begin(), [&sorted](double value) {
    const auto equal = std::ranges::equal_range(sorted, value);
    const auto below = static_cast<double>(equal.begin() - sorted.begin());
    return (below + (static_cast<double>(equal.size()) / 2)) / static_cast<double>(sorted.size());
  });
  return ranks;
}

/// The first piece is steep at both ends, as a predictor with long tails is in its rank. The others
/// bend at evenly spaced ranks.
double spline_piece(double rank, std::size_t piece, std::size_t pieces) {
  if (piece == 0) return std::log((rank + 0.002) / (1.002 - rank));
  return std::max(rank - (static_cast<double>(piece) / static_cast<double>(pieces)), 0.0);
}

}  // namespace

SplineBasis::SplineBasis(const std::vector<std::vector<double>>& predictors) {
  for (const std::vector<double>& values : predictors) {
    const auto range = std::ranges::minmax(values);
    if (range.min == range.max) continue;
    const bool curved = std::ranges::any_of(
        values, [range](double value) { return value > range.min && value < range.max; });
    ranks_.insert(curved ? ranks_.begin() + static_cast<std::ptrdiff_t>(curved_++) : ranks_.end(),
                  midranks(values, range.min, range.max));
  }
}

std::vector<double> SplineBasis::columns(std::size_t extra) const {
  std::vector<double> result;
  for (const std::vector<double>& ranks : ranks_) result.append_range(ranks);
  if (curved_ == 0) return result;
  const std::size_t for_splines = ranks_.size() == 1 ? extra : extra - (extra / 3);
  const std::size_t pieces = std::min(for_splines / curved_, kMostPieces);
  std::size_t products = extra - (pieces * curved_);
  for (std::size_t j = 0; j < curved_; ++j) {
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      for (const double rank : ranks_[j]) result.push_back(spline_piece(rank, piece, pieces));
    }
    for (std::size_t k = j + 1; k < ranks_.size() && products > 0; ++k, --products) {
      for (std::size_t i = 0; i < ranks_[j].size(); ++i)
        result.push_back(ranks_[j][i] * ranks_[k][i]);
    }
  }
  return result;
}

}  // namespace tauline::detail
