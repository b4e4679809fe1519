#pragma once

#include <cstddef>
#include <limits>
#include <span>

#include "tauline/detail/stream_batches.hpp"

// Corrects the variance of an estimate for correlation between records. An estimate's error is, to
// first order, a sum of one term for each record; the input is that sum over consecutive batches.
namespace tauline::detail {

inline constexpr double kNormal95 = 1.959963984540054;
/// Up to this many records, standard errors are the classical ones.
inline constexpr std::size_t kMaxClassicalRecords = 256;

struct Dependence {
  /// The variance over that of independent records; at least 1.
  double inflation = 1;
  /// The degrees of freedom of the inflation, if it is significant.
  double freedom = std::numeric_limits<double>::infinity();
  /// Whether independent records would seldom show as much.
  bool significant = false;

  /// What a classical standard error is multiplied by, so that 1.96 of them cover 95%.
  [[nodiscard]] double widening() const;
};

/// Geyer's initial positive sequence on the batch sums, which it centres in place.
/// `independent_variance` is what their total would have if the records were independent.
[[nodiscard]] Dependence estimate_dependence(std::span<double> sums, double independent_variance);

/// Of the sum of two independent errors, given the variances that independent records would give
/// them.
[[nodiscard]] Dependence combined(const Dependence& a, double variance_a, const Dependence& b,
                                  double variance_b);

/// Whether there are enough records to leave the classical figures, given their weights.
[[nodiscard]] bool can_measure_dependence(std::size_t records, double weight,
                                          double squared_weight);

/// Of the sample quantile of the responses.
[[nodiscard]] Dependence quantile_dependence(const StreamBatches& batches, double tau);

/// About tau + shift, but on the arcsine scale, where the variance of a share is the same at every
/// level. It stays from 0 to 1.
[[nodiscard]] double shifted_level(double tau, double shift);

/// The value that a standard normal exceeds with this probability.
[[nodiscard]] double normal_critical_value(double tail);
/// The value that Student's t exceeds as often as a standard normal exceeds `z`. Within 3% at 95%
/// confidence, from 3 degrees of freedom on.
[[nodiscard]] double student_critical_value(double z, double freedom);

/// The standard errors on either side with which this many intervals all hold at 95% confidence
/// (Bonferroni).
[[nodiscard]] double simultaneous_critical_value(std::size_t intervals, double freedom);

/// The first of the two adjacent batches that have the least weight together. `count` is at
/// least 2.
[[nodiscard]] std::size_t lightest_pair(std::size_t count, auto weight_of) {
  std::size_t lightest = 0;
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t b = 0; b + 1 < count; ++b) {
    const double weight = weight_of(b) + weight_of(b + 1);
    if (weight >= least) continue;
    least = weight;
    lightest = b;
  }
  return lightest;
}

}  // namespace tauline::detail
