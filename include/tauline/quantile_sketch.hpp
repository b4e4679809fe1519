#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "tauline/detail/log_histogram.hpp"
#include "tauline/detail/rank_summary.hpp"

namespace tauline {

/// An estimate, and bounds that always contain the true sample quantile.
struct Quantile {
  double value;
  double lower;
  double upper;
  bool operator==(const Quantile&) const = default;
};

/// Sample quantiles at any level: the ceil(tau n)-th smallest of n values.
///
/// Exact up to kExactValues distinct values. Beyond that a log-linear histogram holds the error in
/// value to 0.4%, and a randomised summary places the estimate within its bucket, which holds the
/// error in rank to 0.5%. Results do not depend on how values were cut into batches.
class QuantileSketch {
 public:
  static constexpr std::size_t kExactValues = 1024;

  /// A sketch that stays exact, in memory that grows with the distinct values.
  [[nodiscard]] static QuantileSketch unbounded() {
    QuantileSketch sketch;
    sketch.bounded_ = false;
    return sketch;
  }

  /// Each throws std::invalid_argument, and adds nothing, if a value or weight is not valid.
  void add(double value) {
    if (pending_.size() + 1 >= kBlock || !std::isfinite(value)) [[unlikely]] {
      add(std::span(&value, 1));
    } else {
      pending_.push_back(value);
    }
  }
  void add(double value, double weight) { add(std::span(&value, 1), std::span(&weight, 1)); }
  void add(std::span<const double> values, std::span<const double> weights = {});

  void merge(const QuantileSketch& other);
  /// Multiplies the weight of everything seen so far by `factor`, from 0 to 1.
  void decay(double factor);

  /// The total weight: the count, if no weights were given.
  [[nodiscard]] double weight() const {
    return totals_.weight + static_cast<double>(pending_.size());
  }

  // Each is empty until a value with some weight is added.
  [[nodiscard]] std::optional<double> min() const;
  [[nodiscard]] std::optional<double> max() const;
  [[nodiscard]] std::optional<double> mean() const;
  /// Levels run from 0 (the least value) to 1 (the greatest); others throw std::invalid_argument.
  [[nodiscard]] std::optional<Quantile> quantile(double tau) const;
  /// Takes about as long for many levels as for one.
  [[nodiscard]] std::vector<Quantile> quantiles(std::span<const double> taus) const;

  bool operator==(const QuantileSketch&) const = default;
  void serialize(auto& archive) { archive(bounded_, pending_, totals_, ranks_, histogram_); }

 private:
  static constexpr std::size_t kBlock = 2048;

  struct Totals {
    double weight = 0;
    double mean = 0;
    double min = std::numeric_limits<double>::max();
    double max = std::numeric_limits<double>::lowest();

    static Totals of(std::span<const double> values);
    void merge(const Totals& other);
    bool operator==(const Totals&) const = default;
    void serialize(auto& archive) { archive(weight, mean, min, max); }
  };

  [[nodiscard]] bool exact() const { return histogram_.empty(); }
  [[nodiscard]] Totals totals() const;
  void add_block(std::span<const double> values);
  void add_point(double value, double weight);
  void flush();
  void compact_if_full();
  void start_histogram();

  bool bounded_ = true;
  std::vector<double> pending_;  // Values of weight 1 that do not yet fill a block.
  Totals totals_;
  detail::RankSummary ranks_;
  detail::LogHistogram histogram_;
};

}  // namespace tauline
