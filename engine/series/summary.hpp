#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "formula/plan.hpp"
#include "series/run.hpp"
#include "tauline/detail/shared.hpp"
#include "tauline/forecast_score.hpp"
#include "tauline/least_squares.hpp"
#include "tauline/quantile_sketch.hpp"
#include "tauline/row_sample.hpp"

namespace tauline {

using detail::Shared;

struct Exceedance {
  std::uint64_t record;
  std::int64_t time;  ///< Batch::kNoTime if not known.
  double y;
  double bound;
  void serialize(auto& archive) { archive(record, time, y, bound); }
};

/// Everything that is estimated from a set of records, whatever their order. Summaries merge.
class Summary {
 public:
  /// The estimators that take in every record.
  struct Totals {
    QuantileSketch sketch;
    LeastSquares least_squares;
    void serialize(auto& archive) { archive(sketch, least_squares); }
  };

  Summary() = default;
  Summary(const Plan& plan, std::size_t predictors, bool exact);

  void add(const Plan& plan, const Run& run);
  /// Fills the run's means from the records here, without adding it.
  void forecast_means(const Plan& plan, const Run& run);
  void merge(const Plan& plan, const Summary& other);
  void decay(const Plan& plan, double factor);
  void remap(const Plan& plan, const ColumnMap& map);

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] const RowSample& sample() const { return sample_; }
  [[nodiscard]] Shared<Totals> totals(const Plan& plan) const;
  [[nodiscard]] std::span<const ForecastScore> scores() const { return scores_; }

  struct Tail {
    std::uint64_t count = 0;
    std::vector<Exceedance> latest;  ///< Oldest first.
    void serialize(auto& archive) { archive(count, latest); }
  };
  [[nodiscard]] const Tail& below() const { return below_; }
  [[nodiscard]] const Tail& above() const { return above_; }

  void serialize(auto& archive) { archive(count_, sample_, totals_, scores_, below_, above_); }

 private:
  [[nodiscard]] bool exact() const { return scores_.empty(); }
  Totals& edit_totals(const Plan& plan);

  std::uint64_t count_ = 0;
  RowSample sample_;
  // Left unbuilt while the sample is small and has every record, which spares quiet keys memory.
  std::optional<Shared<Totals>> totals_;
  std::vector<ForecastScore> scores_;
  Tail below_;
  Tail above_;
};

}  // namespace tauline
