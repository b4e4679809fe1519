#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "formula/records.hpp"
#include "formula/time_lag.hpp"
#include "util/durations.hpp"

namespace tauline {

/// The last values of one series' lagged factors. `count` is always the number of records that the
/// series had before the ones in hand.
class Lags {
 public:
  Lags() = default;
  explicit Lags(const Plan& plan)
      : rings_(plan.longest_lag > 0 ? plan.factors.size() : 0),
        by_time_(plan.longest_time_lag.count() > 0 ? plan.factors.size() : 0) {}

  /// How many of the next rows come before every lag has a value. All later ones have them.
  [[nodiscard]] std::size_t rows_without_value(const Plan& plan, const Records& records,
                                               std::span<const Row> rows,
                                               std::uint64_t count) const;

  /// Replaces each of the factor's next values by the one `lag` records before it, or by 0.
  void delay(std::size_t factor, std::size_t lag, std::uint64_t count,
             std::span<double> values) const;
  /// Likewise by the last one that is at least `lag` older. `values` are those of the rows.
  void delay(std::size_t factor, Duration lag, const Records& records, std::span<const Row> rows,
             std::span<double> values) const;
  void add(const Plan& plan, const Records& records, std::span<const Row> rows,
           std::uint64_t count);
  /// Prepares for the counts being summed. Keeps these values, unless they are too few and the
  /// other has more.
  void merge(const Plan& plan, std::uint64_t count, const Lags& other, std::uint64_t other_count);

  void serialize(auto& archive) { archive(rings_); }
  /// The members that the first version of a stored series lacks.
  void serialize_time_lags(auto& archive) { archive(by_time_, earliest_, spans_lags_); }

 private:
  std::vector<std::vector<double>> rings_;  // By factor; indexed by the count modulo the lag.
  std::vector<TimeLag> by_time_;            // By factor.
  std::int64_t earliest_ = kFarthestTime;
  bool spans_lags_ = false;  // A record has come the longest lag after the earliest.
};

}  // namespace tauline
