#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tauline::detail {

/// Coarse histograms of a stream's values in a bounded number of consecutive batches. They show how
/// the share of values below a quantile varies along the stream.
///
/// A bucket holds the values that agree in their leading bits, of which fewer count as more buckets
/// fill. So histograms merge exactly, and an outlier takes one bucket however far out it is.
class BatchHistograms {
 public:
  /// Empty `weights` mean that all are 1. Others must be positive.
  void add(std::span<const double> values, std::span<const double> weights);
  /// Appends the other's batches.
  void merge(const BatchHistograms& other);
  void decay(double factor);

  struct Imbalances {
    /// For each batch, its weight below the tau-quantile less tau times its weight.
    std::vector<double> sums;
    /// The variance of what one record of weight 1 adds to a sum.
    double variance = 0;
  };
  [[nodiscard]] Imbalances imbalances(double tau) const;

  bool operator==(const BatchHistograms&) const = default;
  void serialize(auto& archive) {
    archive(first_values_, first_weights_, dropped_bits_, buckets_, batches_, records_,
            records_in_batch_, closed_weight_);
  }

 private:
  static constexpr std::size_t kBuckets = 24;

  struct Batch {
    double weight = 0;
    std::array<double, kBuckets> counts{};

    void merge(const Batch& other);
    bool operator==(const Batch&) const = default;
    void serialize(auto& archive) { archive(weight, counts); }
  };

  /// Moves the first values into batches.
  void start();
  void count(std::span<const double> values, std::span<const double> weights);
  /// The place of the bucket of these ordered bits, which is added if need be.
  std::size_t admit(std::uint64_t bits);
  void drop_bits(std::uint32_t count);
  void close_batch_if_due();

  // The first values wait as they are, which spares small series time and memory.
  std::vector<double> first_values_;
  std::vector<double> first_weights_;  // Empty while all are 1.

  std::uint32_t dropped_bits_ = 0;
  std::vector<std::uint64_t> buckets_;  // Their leading bits, rising.
  std::vector<Batch> batches_;          // The last is being filled.
  std::uint64_t records_ = 0;
  std::uint64_t records_in_batch_ = 0;
  double closed_weight_ = 0;
};

}  // namespace tauline::detail
