#include "tauline/quantile_sketch.hpp"

#include "estimators/numeric.hpp"
#include "estimators/reductions.hpp"
#include "estimators/validation.hpp"

namespace tauline {
namespace {

using detail::LogHistogram;
using Point = detail::RankSummary::Point;

// Any value in a bucket with at most this share of the weight is close enough in rank.
constexpr double kLightBucket = 0.002;
constexpr std::size_t kMaxPoints = 4096;

/// Sorted points with their running weights.
class Distribution {
 public:
  Distribution(detail::RankSummary ranks, std::span<const double> pending)
      : ranks_(std::move(ranks)) {
    const bool only_pending = ranks_.points().empty();
    ranks_.add_all(pending);
    if (!only_pending) ranks_.sort();
    points_ = ranks_.points();
    cumulative_.reserve(points_.size() + 1);
    cumulative_.push_back(0);
    for (const Point& point : points_) cumulative_.push_back(cumulative_.back() + point.weight);
  }

  [[nodiscard]] double quantile(double tau) const {
    return value_at(detail::target_weight(tau, cumulative_.back()), 0, points_.size());
  }

  /// The quantile among the points in the bucket, if it has any.
  [[nodiscard]] std::optional<double> within(const LogHistogram::Bucket& bucket) const {
    const auto first = static_cast<std::size_t>(
        std::ranges::lower_bound(points_, bucket.lower, {}, &Point::value) - points_.begin());
    const auto last = static_cast<std::size_t>(
        std::ranges::upper_bound(points_, bucket.upper, {}, &Point::value) - points_.begin());
    if (first == last) return std::nullopt;
    return value_at(std::lerp(cumulative_[first], cumulative_[last], bucket.share_below), first,
                    last);
  }

 private:
  [[nodiscard]] double value_at(double weight, std::size_t first, std::size_t last) const {
    const auto ends = std::span(cumulative_).subspan(first + 1, last - first - 1);
    const auto passed = std::ranges::lower_bound(ends, weight) - ends.begin();
    return points_[first + static_cast<std::size_t>(passed)].value;
  }

  detail::RankSummary ranks_;
  std::span<const Point> points_;
  std::vector<double> cumulative_;
};

}  // namespace

QuantileSketch::Totals QuantileSketch::Totals::of(std::span<const double> values) {
  if (values.empty()) return {};
  const detail::Extent extent = detail::extent_of(values);
  return {static_cast<double>(values.size()), extent.mean, extent.min + 0.0, extent.max + 0.0};
}

void QuantileSketch::Totals::merge(const Totals& other) {
  if (other.weight == 0) return;
  weight += other.weight;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
  mean = detail::clamp(std::lerp(mean, other.mean, other.weight / weight), min, max);
}

void QuantileSketch::add(std::span<const double> values, std::span<const double> weights) {
  detail::require_finite(values, "value");
  detail::require_weights(weights, values.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 1) {
      pending_.push_back(values[i]);
      if (pending_.size() == kBlock) flush();
    } else if (weights[i] > 0) {
      add_point(values[i], weights[i]);
    }
  }
  while (weights.empty() && !values.empty()) {
    const auto part = values.first(std::min(values.size(), kBlock - pending_.size()));
    values = values.subspan(part.size());
    if (part.size() == kBlock) {
      add_block(part);
    } else {
      pending_.insert(pending_.end(), part.begin(), part.end());
      if (pending_.size() == kBlock) flush();
    }
  }
}

void QuantileSketch::add_block(std::span<const double> values) {
  const Totals block = Totals::of(values);
  if (exact()) {
    const std::size_t before = ranks_.points().size();
    ranks_.add_all(values);
    if (bounded_ && ranks_.points().size() - before > kExactValues) start_histogram();
  } else {
    histogram_.add(values, block.min, block.max);
    ranks_.add_thinned(values, totals_.weight);
  }
  totals_.merge(block);
  compact_if_full();
}

void QuantileSketch::add_point(double value, double weight) {
  value += 0.0;  // Turns -0 into 0.
  if (!exact()) histogram_.add(value, weight);
  ranks_.add(value, weight);
  totals_.merge({weight, value, value, value});
  compact_if_full();
}

void QuantileSketch::flush() {
  if (!pending_.empty()) add_block(pending_);
  pending_.clear();
}

void QuantileSketch::compact_if_full() {
  if (ranks_.points().size() < kMaxPoints || (!bounded_ && exact())) return;
  ranks_.sort();
  if (exact() && ranks_.points().size() <= kExactValues) return;
  if (exact()) start_histogram();
  ranks_.thin();
}

void QuantileSketch::start_histogram() {
  for (const Point& point : ranks_.points()) histogram_.add(point.value, point.weight);
}

void QuantileSketch::merge(const QuantileSketch& other) {
  if (this == &other) return merge(QuantileSketch(other));
  if (!other.exact()) {
    if (exact()) start_histogram();
    histogram_.merge(other.histogram_);
  } else if (!exact()) {
    for (const Point& point : other.ranks_.points()) histogram_.add(point.value, point.weight);
  }
  ranks_.merge(other.ranks_);
  totals_.merge(other.totals_);
  compact_if_full();
  add(other.pending_);
}

void QuantileSketch::decay(double factor) {
  detail::require_decay_factor(factor);
  flush();
  totals_.weight *= factor;
  ranks_.decay(factor);
  histogram_.decay(factor);
  // Reset before the histogram and the summary underflow, which they would do at different times.
  if (totals_.weight < 1e-200) *this = bounded_ ? QuantileSketch() : unbounded();
}

QuantileSketch::Totals QuantileSketch::totals() const {
  Totals all = totals_;
  all.merge(Totals::of(pending_));
  return all;
}

std::optional<double> QuantileSketch::min() const {
  return weight() > 0 ? std::optional(totals().min) : std::nullopt;
}

std::optional<double> QuantileSketch::max() const {
  return weight() > 0 ? std::optional(totals().max) : std::nullopt;
}

std::optional<double> QuantileSketch::mean() const {
  return weight() > 0 ? std::optional(totals().mean) : std::nullopt;
}

std::optional<Quantile> QuantileSketch::quantile(double tau) const {
  const std::vector<Quantile> found = quantiles(std::span(&tau, 1));
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::vector<Quantile> QuantileSketch::quantiles(std::span<const double> taus) const {
  for (const double tau : taus) detail::require_sketch_level(tau);
  std::vector<Quantile> found;
  if (weight() == 0) return found;

  if (exact()) {
    const Distribution distribution(ranks_, pending_);
    for (const double tau : taus) {
      const double value = distribution.quantile(tau) + 0.0;
      found.push_back({value, value, value});
    }
    return found;
  }

  LogHistogram histogram = histogram_;
  const Totals pending = Totals::of(pending_);
  histogram.add(pending_, pending.min, pending.max);
  std::optional<Distribution> distribution;
  const Totals all = totals();
  for (const LogHistogram::Bucket& bucket : histogram.locate(taus)) {
    const double tau = taus[found.size()];
    const double lower = std::max(bucket.lower, all.min) + 0.0;
    const double upper = std::min(bucket.upper, all.max) + 0.0;
    double value = std::lerp(lower, upper, bucket.share_below);
    if (bucket.weight > kLightBucket * all.weight) {
      if (!distribution) distribution.emplace(ranks_, pending_);
      value = distribution->within(bucket).value_or(value);
    } else if (lower == 0 || upper == 0) {
      value = 0;
    }
    if (tau == 0 || tau == 1) value = tau == 0 ? lower : upper;
    found.push_back({value, lower, upper});
  }
  return found;
}

}  // namespace tauline
