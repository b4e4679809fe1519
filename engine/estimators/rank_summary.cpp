#include "tauline/detail/rank_summary.hpp"

#include <cmath>

#include "estimators/numeric.hpp"
#include "estimators/sorting.hpp"
#include "tauline/detail/log_histogram.hpp"

namespace tauline::detail {
namespace {

// Each of these adds a rank error with a standard deviation of at most 0.07%.
constexpr double kSampleSize = 1U << 18U;  // Past this weight, only a sample is sorted.
constexpr double kThinningRate = 4;        // Times the root of the blocks seen: values per point.
constexpr double kLargestShare = 1.0 / 768;
constexpr double kSparseFactor = 16;
constexpr double kBlocksBeforeSparse = 8;

std::size_t power_of_two_within(double wanted, std::size_t most) {
  return std::bit_floor(static_cast<std::size_t>(clamp(wanted, 1, static_cast<double>(most))));
}

/// Whether pairs of values hardly ever share a bucket; no bucket then holds over an eighth or so.
bool is_spread_out(std::span<const double> values, std::uint64_t random) {
  constexpr std::size_t kPairs = 128;
  const std::size_t mask = std::bit_floor(values.size()) - 1;
  const std::size_t step = (random >> 32U) | 1U;
  std::size_t shared = 0;
  for (std::size_t pair = 0; pair < kPairs; ++pair) {
    const std::size_t one = random + (pair * step);
    shared +=
        static_cast<std::size_t>(LogHistogram::bucket_of(values[one & mask]) ==
                                 LogHistogram::bucket_of(values[(one + 1 + (pair * 15)) & mask]));
  }
  return shared <= 1;
}

}  // namespace

void RankSummary::add_all(std::span<const double> values) {
  thread_local std::vector<double> sorted;
  sorted.assign(values.begin(), values.end());
  sort_values(sorted);
  for (std::size_t first = 0, last = 0; first < sorted.size(); first = last) {
    while (last < sorted.size() && sorted[last] == sorted[first]) ++last;
    add(sorted[first], static_cast<double>(last - first));
  }
}

void RankSummary::add_thinned(std::span<const double> values, double seen) {
  const auto size = static_cast<double>(values.size());
  const std::size_t per_point =
      power_of_two_within(kThinningRate * std::sqrt(seen / size), values.size());
  // Only the rank within a bucket is wanted, so the lighter the buckets, the fewer picks will do.
  const double sparsity =
      seen >= kBlocksBeforeSparse * size && is_spread_out(values, random_.next()) ? kSparseFactor
                                                                                  : 1;
  const std::size_t per_pick = power_of_two_within(sparsity * seen / kSampleSize, per_point);
  const std::size_t whole = values.size() / per_point * per_point;
  for (const double value : values.subspan(whole)) add(value, 1);

  thread_local std::vector<double> picks;
  picks.resize(whole / per_pick);
  if (per_pick == 1) {
    std::copy_n(values.begin(), whole, picks.begin());
  } else {
    Random random = random_;
    for (std::size_t i = 0; i < picks.size(); ++i) {
      picks[i] = values[(i * per_pick) + (random.next() & (per_pick - 1))];
    }
    random_ = random;
  }
  const std::size_t stride = per_point / per_pick;
  if (stride > 1) sort_values(picks);
  for (std::size_t i = random_.next() & (stride - 1); i < picks.size(); i += stride) {
    add(picks[i], static_cast<double>(per_point));
  }
}

void RankSummary::merge(const RankSummary& other) {
  points_.insert(points_.end(), other.points_.begin(), other.points_.end());
}

void RankSummary::decay(double factor) {
  for (Point& point : points_) point.weight *= factor;
  std::erase_if(points_, [](const Point& point) { return point.weight == 0; });
}

void RankSummary::sort() {
  // The weight is part of the key, so that equal values are summed in one order on every run.
  thread_local std::vector<hwy::uint128_t> keys;
  keys.resize(points_.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    keys[i].hi = ordered_bits(points_[i].value + 0.0);  // Turns -0 into 0.
    keys[i].lo = std::bit_cast<std::uint64_t>(points_[i].weight);
  }
  sort_values(keys);
  std::size_t size = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto weight = std::bit_cast<double>(keys[i].lo);
    if (i > 0 && keys[i].hi == keys[i - 1].hi) {
      points_[size - 1].weight += weight;
    } else {
      points_[size++] = {from_ordered_bits(keys[i].hi), weight};
    }
  }
  points_.resize(size);
}

void RankSummary::thin() {
  double total = 0;
  for (const Point& point : points_) total += point.weight;
  const double heaviest = total * kLargestShare;
  std::size_t size = 0;
  for (std::size_t first = 0, last = 0; first < points_.size(); first = last) {
    double weight = points_[last++].weight;
    while (last < points_.size() && weight + points_[last].weight <= heaviest) {
      weight += points_[last++].weight;
    }
    // A member drawn by weight stands for the group.
    double draw = random_.uniform() * weight;
    std::size_t chosen = first;
    for (std::size_t i = first; i + 1 < last; ++i) {
      draw -= points_[i].weight;
      chosen += static_cast<std::size_t>(draw > 0);
    }
    points_[size++] = {points_[chosen].value, weight};
  }
  points_.resize(size);
}

}  // namespace tauline::detail
