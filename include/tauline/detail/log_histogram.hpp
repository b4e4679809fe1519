#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tauline::detail {

/// Weights in buckets whose edges differ by at most 1/256 of their value. There is a page of 256
/// buckets for each sign and power of two, made when a value first falls in it.
class LogHistogram {
 public:
  struct Bucket {
    double lower;
    double upper;
    double weight;
    double share_below;  ///< How far into the bucket's weight the level falls, from 0 to 1.
  };

  static std::uint64_t bucket_of(double value) {
    return std::bit_cast<std::uint64_t>(value) >> kBucketShift;
  }

  [[nodiscard]] bool empty() const { return weights_.empty(); }
  void add(double value, double weight);
  /// `min` and `max` are those of the values.
  void add(std::span<const double> values, double min, double max);
  void merge(const LogHistogram& other);
  void decay(double factor);

  /// The bucket that holds the tau-quantile. The histogram must hold some weight.
  [[nodiscard]] std::vector<Bucket> locate(std::span<const double> taus) const;

  bool operator==(const LogHistogram&) const = default;
  void serialize(auto& archive) { archive(binades_, page_numbers_, weights_); }

 private:
  static constexpr unsigned kBucketShift = 44;

  double* page(std::size_t binade);

  std::vector<std::uint16_t> binades_;       // Of the pages, in rising order.
  std::vector<std::uint16_t> page_numbers_;  // By binade, from 1; 0 where there is no page.
  std::vector<double> weights_;
};

}  // namespace tauline::detail
