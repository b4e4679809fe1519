#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tauline/detail/stream_batches.hpp"
#include "tauline/quantile_fit.hpp"
#include "tauline/quantile_sketch.hpp"
#include "tauline/row_sample.hpp"

// How the quantiles of y differ between two streams, `before` and `after`. The intervals allow for
// correlated records. `comparisons` is the number of them that must hold at once.
namespace tauline::detail {

/// Of one level.
struct Change {
  enum class Kind : std::uint8_t {
    kRatio,
    kDifference,  ///< The quantile is zero or negative, so it has no ratio.
    kTooFewRecords,
    kNoOverlap,
  };

  Kind kind = Kind::kTooFewRecords;
  double estimate = 0;
  Interval interval{};      ///< At 95% confidence.
  Interval simultaneous{};  ///< All those of the `comparisons` hold together with 95% confidence.
};

struct Comparison {
  /// The share of each side's weight that lies at predictors which the other side also had.
  double before_overlap = 1;
  double after_overlap = 1;
  std::vector<Change> levels;
};

/// At equal predictors. The samples must have the same columns; their own levels do not matter.
[[nodiscard]] Comparison compare_samples(const RowSample& before, const RowSample& after,
                                         std::span<const double> taus, std::size_t comparisons);

/// The responses of a stream without predictors.
struct Responses {
  const QuantileSketch* sketch;
  StreamBatches batches;
};

[[nodiscard]] Comparison compare_responses(const Responses& before, const Responses& after,
                                           std::span<const double> taus, std::size_t comparisons);

}  // namespace tauline::detail
