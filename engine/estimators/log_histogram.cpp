#include "tauline/detail/log_histogram.hpp"

#include <bit>
#include <numeric>

#include "estimators/numeric.hpp"

namespace tauline::detail {
namespace {

constexpr std::size_t kBinades = 4096;
constexpr std::size_t kPageSize = 256;
constexpr std::size_t kNegative = kBinades / 2;
constexpr std::size_t kWidestSpan = 32;  // Pages that are made at once, even if some stay empty.

}  // namespace

double* LogHistogram::page(std::size_t binade) {
  if (page_numbers_.empty()) page_numbers_.resize(kBinades);
  if (page_numbers_[binade] == 0) {
    const auto place = std::ranges::lower_bound(binades_, binade) - binades_.begin();
    binades_.insert(binades_.begin() + place, static_cast<std::uint16_t>(binade));
    weights_.insert(weights_.begin() + (place * std::ptrdiff_t{kPageSize}), kPageSize, 0);
    for (auto i = static_cast<std::size_t>(place); i < binades_.size(); ++i) {
      page_numbers_[binades_[i]] = static_cast<std::uint16_t>(i + 1);
    }
  }
  return &weights_[(page_numbers_[binade] - 1U) * kPageSize];
}

void LogHistogram::add(double value, double weight) {
  const std::uint64_t bucket = bucket_of(value);
  const std::size_t number = page_numbers_.empty() ? 0 : page_numbers_[bucket / kPageSize];
  double* const weights =
      number == 0 ? page(bucket / kPageSize) : &weights_[(number - 1) * kPageSize];
  weights[bucket % kPageSize] += weight;
}

void LogHistogram::add(std::span<const double> values, double min, double max) {
  if (values.empty()) return;
  const auto [first, last] = std::minmax({bucket_of(min), bucket_of(max)});
  if (min == 0 || max == 0 || last - first > kWidestSpan * kPageSize) {
    for (const double value : values) add(value, 1);
    return;
  }
  if (first == last) return add(min, static_cast<double>(values.size()));
  // With every page of the span in place, a bucket's number is its address.
  for (std::size_t binade = first / kPageSize; binade <= last / kPageSize; ++binade) page(binade);
  double* const start = page(first / kPageSize) + (first % kPageSize);
#pragma GCC unroll 4
  for (const double value : values) start[bucket_of(value) - first] += 1;
}

void LogHistogram::merge(const LogHistogram& other) {
  for (const std::size_t binade : other.binades_) {
    const std::size_t number = other.page_numbers_[binade];
    double* const mine = page(binade);
    const double* const theirs = &other.weights_[(number - 1) * kPageSize];
    for (std::size_t i = 0; i < kPageSize; ++i) mine[i] += theirs[i];
  }
}

void LogHistogram::decay(double factor) {
  for (double& weight : weights_) weight *= factor;
}

std::vector<LogHistogram::Bucket> LogHistogram::locate(std::span<const double> taus) const {
  std::vector<std::uint64_t> occupied;  // In the order of their values.
  std::vector<double> cumulative;
  double total = 0;
  occupied.reserve(weights_.size());
  cumulative.reserve(weights_.size());
  const auto positives =
      static_cast<std::size_t>(std::ranges::lower_bound(binades_, kNegative) - binades_.begin());
  for (std::size_t rank = 0; rank < binades_.size(); ++rank) {
    const bool negative = rank < binades_.size() - positives;
    const std::size_t binade =
        binades_[negative ? binades_.size() - 1 - rank : rank - (binades_.size() - positives)];
    const std::size_t number = page_numbers_[binade];
    for (std::size_t i = 0; i < kPageSize; ++i) {
      const std::size_t slot = negative ? kPageSize - 1 - i : i;
      const double weight = weights_[((number - 1) * kPageSize) + slot];
      if (weight == 0) continue;
      occupied.push_back((binade * kPageSize) + slot);
      cumulative.push_back(total += weight);
    }
  }
  std::vector<Bucket> buckets;
  for (const double tau : taus) {
    const double target = target_weight(tau, total);
    const auto index =
        static_cast<std::size_t>(std::ranges::lower_bound(cumulative, target) - cumulative.begin());
    const double before = index == 0 ? 0 : cumulative[index - 1];
    const double weight = cumulative[index] - before;
    const auto inner = std::bit_cast<double>(occupied[index] << kBucketShift);
    const auto outer = std::bit_cast<double>(((occupied[index] + 1) << kBucketShift) - 1);
    buckets.push_back({.lower = std::min(inner, outer),
                       .upper = std::max(inner, outer),
                       .weight = weight,
                       .share_below = (target - before) / weight});
  }
  return buckets;
}

}  // namespace tauline::detail
