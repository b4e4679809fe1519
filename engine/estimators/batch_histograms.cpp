#include "tauline/detail/batch_histograms.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "estimators/dependence.hpp"
#include "estimators/numeric.hpp"

namespace tauline::detail {
namespace {

/// A batch may end after each group of this many records.
constexpr std::size_t kRecordsInGroup = 8;

/// The place of the last bucket that is not above `bucket`, or else 0. It has no branch to
/// mispredict.
std::size_t place_among(std::span<const std::uint64_t> buckets, std::uint64_t bucket) {
  std::size_t place = 0;
  for (std::size_t left = buckets.size(); left > 1; left -= left / 2) {
    place += buckets[place + (left / 2)] <= bucket ? left / 2 : 0;
  }
  return place;
}

}  // namespace

void BatchHistograms::Batch::merge(const Batch& other) {
  weight += other.weight;
  for (std::size_t k = 0; k < kBuckets; ++k) counts[k] += other.counts[k];
}

void BatchHistograms::add(std::span<const double> values, std::span<const double> weights) {
  if (batches_.empty() && first_values_.size() + values.size() > kMaxClassicalRecords) start();
  if (!batches_.empty()) return count(values, weights);
  const bool weighted = !first_weights_.empty() ||
                        std::ranges::any_of(weights, [](double weight) { return weight != 1; });
  if (weighted) first_weights_.resize(first_values_.size(), 1);
  first_values_.append_range(values);
  if (!weighted) return;
  first_weights_.append_range(weights);
  first_weights_.resize(first_values_.size(), 1);
}

void BatchHistograms::start() {
  if (!batches_.empty()) return;
  batches_.emplace_back();
  count(std::exchange(first_values_, {}), std::exchange(first_weights_, {}));
}

void BatchHistograms::count(std::span<const double> values, std::span<const double> weights) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t bits = ordered_bits(values[i] + 0.0);
    std::size_t place = place_among(buckets_, bits >> dropped_bits_);
    if (buckets_.empty() || buckets_[place] != bits >> dropped_bits_) place = admit(bits);
    const double weight = weights.empty() ? 1 : weights[i];
    batches_.back().counts[place] += weight;
    batches_.back().weight += weight;
    ++records_;
    if (++records_in_batch_ % kRecordsInGroup == 0) close_batch_if_due();
  }
}

std::size_t BatchHistograms::admit(std::uint64_t bits) {
  while (true) {
    const std::uint64_t bucket = bits >> dropped_bits_;
    const auto place = std::ranges::lower_bound(buckets_, bucket) - buckets_.begin();
    if (place < std::ssize(buckets_) && *(buckets_.begin() + place) == bucket)
      return static_cast<std::size_t>(place);
    if (buckets_.size() < kBuckets) {
      buckets_.insert(buckets_.begin() + place, bucket);
      for (Batch& batch : batches_) {
        std::shift_right(batch.counts.begin() + place, batch.counts.end(), 1);
        *(batch.counts.begin() + place) = 0;
      }
      return static_cast<std::size_t>(place);
    }
    std::uint64_t closest = ~0ULL;
    for (std::size_t k = 1; k < kBuckets; ++k)
      closest = std::min(closest, buckets_[k - 1] ^ buckets_[k]);
    drop_bits(static_cast<std::uint32_t>(std::bit_width(closest)));
  }
}

void BatchHistograms::drop_bits(std::uint32_t count) {
  dropped_bits_ += count;
  std::size_t kept = 0;
  for (std::size_t k = 0; k < buckets_.size(); ++k) {
    const std::uint64_t bucket = buckets_[k] >> count;
    if (kept == 0 || buckets_[kept - 1] != bucket) buckets_[kept++] = bucket;
    for (Batch& batch : batches_) {
      const double moved = std::exchange(batch.counts[k], 0);
      batch.counts[kept - 1] += moved;
    }
  }
  buckets_.resize(kept);
}

void BatchHistograms::close_batch_if_due() {
  const double most = std::floor(clamp(std::sqrt(static_cast<double>(records_)), 24, 128));
  const double weight = batches_.back().weight;
  if (weight == 0 || weight * most < closed_weight_ + weight) return;
  closed_weight_ += weight;
  records_in_batch_ = 0;
  if (static_cast<double>(batches_.size()) >= most) {
    const std::size_t first =
        lightest_pair(batches_.size(), [this](std::size_t b) { return batches_[b].weight; });
    batches_[first].merge(batches_[first + 1]);
    batches_.erase(batches_.begin() + static_cast<std::ptrdiff_t>(first + 1));
  }
  // Doubling would waste too much across many series.
  if (batches_.size() == batches_.capacity()) batches_.reserve(static_cast<std::size_t>(most) + 8);
  batches_.emplace_back();
}

void BatchHistograms::merge(const BatchHistograms& other) {
  if (other.batches_.empty()) return add(other.first_values_, other.first_weights_);
  start();
  if (other.dropped_bits_ > dropped_bits_) drop_bits(other.dropped_bits_ - dropped_bits_);
  for (const std::uint64_t bucket : other.buckets_) admit(bucket << other.dropped_bits_);
  std::vector<std::size_t> places;
  places.reserve(other.buckets_.size());
  for (const std::uint64_t bucket : other.buckets_)
    places.push_back(admit(bucket << other.dropped_bits_));
  records_ += other.records_;
  for (const Batch& theirs : other.batches_) {
    Batch& batch = batches_.back();
    batch.weight += theirs.weight;
    for (std::size_t k = 0; k < places.size(); ++k) batch.counts[places[k]] += theirs.counts[k];
    close_batch_if_due();
  }
}

void BatchHistograms::decay(double factor) {
  if (factor == 0) {
    *this = {};
    return;
  }
  first_weights_.resize(first_values_.size(), 1);
  for (double& weight : first_weights_) weight *= factor;
  closed_weight_ *= factor;
  for (Batch& batch : batches_) {
    batch.weight *= factor;
    for (double& value : batch.counts) value *= factor;
  }
}

BatchHistograms::Imbalances BatchHistograms::imbalances(double tau) const {
  if (batches_.empty()) {
    BatchHistograms started = *this;
    started.start();
    return started.imbalances(tau);
  }
  Batch whole;
  for (const Batch& batch : batches_) whole.merge(batch);
  if (whole.weight == 0) return {};
  std::size_t place = 0;
  double below = 0;
  while (place + 1 < buckets_.size() && below + whole.counts[place] < tau * whole.weight)
    below += whole.counts[place++];
  // The bucket of the quantile counts in part.
  const double part = clamp(((tau * whole.weight) - below) / whole.counts[place], 0, 1);
  const double mean_square = (below + (part * part * whole.counts[place])) / whole.weight;
  Imbalances result{.variance = mean_square - (tau * tau)};
  if (result.variance < 1e-9 * tau * (1 - tau)) return {};
  for (const Batch& batch : batches_) {
    if (batch.weight == 0) continue;
    double sum = (part * batch.counts[place]) - (tau * batch.weight);
    for (const double value : std::span(batch.counts).first(place)) sum += value;
    result.sums.push_back(sum);
  }
  return result;
}

}  // namespace tauline::detail
