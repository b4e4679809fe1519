#include "tauline/detail/log_histogram.hpp"

#include <bit>
#include <numeric>

#include "estimators/numeric.hpp"

namespace tauline::detail {
namespace {

constexpr unsigned kBinadeShift = 52;
constexpr unsigned kBucketShift = 44;
constexpr std::size_t kBinades = 4096;
constexpr std::size_t kPageSize = 256;
constexpr std::size_t kNegative = kBinades / 2;

}  // namespace

double* LogHistogram::page(std::size_t binade) {
  if (page_numbers_.empty()) page_numbers_.resize(kBinades);
  if (page_numbers_[binade] == 0) {
    weights_.resize(weights_.size() + kPageSize);
    page_numbers_[binade] = static_cast<std::uint16_t>(weights_.size() / kPageSize);
  }
  return &weights_[(page_numbers_[binade] - 1U) * kPageSize];
}

void LogHistogram::add(double value, double weight) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  page(bits >> kBinadeShift)[(bits >> kBucketShift) % kPageSize] += weight;
}

void LogHistogram::add(std::span<const double> values) {
  if (page_numbers_.empty()) page_numbers_.resize(kBinades);
  const std::uint16_t* const numbers = page_numbers_.data();
  double* weights = weights_.data();
  // Narrow data hits one bucket again and again, and each update would wait for the one before.
  const auto bucket_of = [](double value) {
    return std::bit_cast<std::uint64_t>(value) >> kBucketShift;
  };
  const std::uint64_t common = values.empty() ? 0 : bucket_of(values.front());
  std::size_t repeats = 0;
  for (const double value : values.first(std::min<std::size_t>(values.size(), 16))) {
    repeats += static_cast<std::size_t>(bucket_of(value) == common);
  }
  const std::uint64_t held_back = repeats >= 15 ? common : ~0ULL;
  repeats = 0;
  for (const double value : values) {
    const std::uint64_t bucket = bucket_of(value);
    const std::size_t number = numbers[bucket / kPageSize];
    if (bucket == held_back) {
      ++repeats;
    } else if (number != 0) [[likely]] {
      weights[((number - 1) * kPageSize) + (bucket % kPageSize)] += 1;
    } else {
      add(value, 1);
      weights = weights_.data();
    }
  }
  if (repeats > 0) add(values.front(), static_cast<double>(repeats));
}

void LogHistogram::merge(const LogHistogram& other) {
  for (std::size_t binade = 0; binade < other.page_numbers_.size(); ++binade) {
    const std::size_t number = other.page_numbers_[binade];
    if (number == 0) continue;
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
  for (std::size_t rank = 0; rank < kBinades; ++rank) {
    const bool negative = rank < kNegative;
    const std::size_t binade = negative ? kBinades - 1 - rank : rank - kNegative;
    const std::size_t number = page_numbers_[binade];
    for (std::size_t i = 0; number != 0 && i < kPageSize; ++i) {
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
