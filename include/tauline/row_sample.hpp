#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tauline/column_map.hpp"
#include "tauline/detail/paged_rows.hpp"
#include "tauline/detail/random.hpp"
#include "tauline/quantile_fit.hpp"
#include "tauline/rows.hpp"

namespace tauline {

/// A bounded sample of a stream, from which quantile coefficients are solved exactly. It is a
/// priority sample (Duffield, Lund and Thorup): records that matter more are likelier to be kept
/// and then count for less, so the loss on the sample is unbiased in any order of records, and
/// samples merge. It holds every record until there are more than its capacity.
class RowSample {
 public:
  /// Up to this many records, no leverage outlier is set aside.
  static constexpr std::size_t kAlwaysExact = 256;

  enum class Keep : std::uint8_t { kSample, kEverything };

  /// Throws std::invalid_argument on a bad level.
  explicit RowSample(std::size_t predictors = 0, std::vector<double> taus = {0.1, 0.5, 0.9},
                     RegressionOptions options = {}, Keep keep = Keep::kSample);

  [[nodiscard]] std::size_t predictors() const { return predictors_; }
  [[nodiscard]] const std::vector<double>& taus() const { return taus_; }
  [[nodiscard]] RegressionOptions options() const { return options_; }
  [[nodiscard]] std::size_t size() const { return values_.size(); }
  /// Enough rows to come within about 1% of the exact loss. A quarter more may be held.
  [[nodiscard]] std::size_t capacity() const;
  /// Keeps at least this many rows from now on.
  void raise_capacity(std::size_t rows) { least_capacity_ = std::max(least_capacity_, rows); }
  /// True while no record has been dropped.
  [[nodiscard]] bool complete() const { return threshold_ == 0; }

  /// A copy of the rows held, in the order of their arrival, with their own weights.
  class Held {
   public:
    explicit Held(const RowSample& sample);
    [[nodiscard]] const Rows& rows() const { return rows_; }

   private:
    std::unique_ptr<double[]> values_;  // NOLINT(*-c-arrays)
    Rows rows_;
  };
  [[nodiscard]] Held held() const { return Held(*this); }

  /// The weight that each row of held() stands for, with that of the records that were dropped. It
  /// is 0 for a row that has faded to nothing.
  [[nodiscard]] std::vector<double> represented_weights() const;

  /// `importances` are positive, one for each record, such as a Forecaster's; empty means equal.
  void add(const Rows& rows, std::span<const double> importances = {});
  /// Throws std::invalid_argument if the predictors, levels or options differ.
  void merge(const RowSample& other);
  /// Multiplies the weight of everything seen so far by `factor`, from 0 to 1.
  void decay(double factor);
  void remap(const ColumnMap& map);

  struct Fits {
    std::vector<QuantileFit> levels;  ///< Empty until a record with some weight is added.
    /// Rows left out because one of their predictors outweighs that of all the others together.
    std::size_t set_aside = 0;
  };
  [[nodiscard]] Fits fit() const;

  bool operator==(const RowSample&) const = default;
  void serialize(auto& archive) {
    archive(predictors_, taus_, options_, keep_, values_, weights_, importances_, inverse_draws_,
            threshold_, random_);
    if (archive.version() >= 2) archive(least_capacity_);
  }

 private:
  [[nodiscard]] double priority(std::size_t row) const;
  void append(const Rows& rows, std::span<const std::size_t> chosen);
  /// Draws are put off until rows must be dropped, which saves memory in small samples.
  void complete_draws();
  void keep_above(double threshold);
  void trim();

  std::size_t predictors_;
  std::vector<double> taus_;
  RegressionOptions options_;
  Keep keep_;
  detail::PagedRows values_;
  std::vector<double> weights_;  // Empty while all are 1.
  std::vector<float> importances_;
  std::vector<float>
      inverse_draws_;  // 1 / uniform; a row's priority is this times weight and importance.
  double threshold_ = 0;
  detail::Random random_;
  std::size_t least_capacity_ = 0;
};

}  // namespace tauline
