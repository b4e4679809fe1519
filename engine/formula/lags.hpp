#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "formula/records.hpp"

namespace tauline {

/// The last values of one series' lagged factors. `count` is always the number of records that the
/// series had before the ones in hand.
class Lags {
 public:
  Lags() = default;
  explicit Lags(const Plan& plan) : rings_(plan.longest_lag > 0 ? plan.factors.size() : 0) {}

  /// Replaces each of the factor's next values by the one `lag` records before it, or by 0.
  void delay(std::size_t factor, std::size_t lag, std::uint64_t count,
             std::span<double> values) const;
  void add(const Plan& plan, const Records& records, std::span<const Row> rows,
           std::uint64_t count);
  /// Prepares for the counts being summed. Keeps these values, unless they are too few and the
  /// other has more.
  void merge(const Plan& plan, std::uint64_t count, const Lags& other, std::uint64_t other_count);

  void serialize(auto& archive) { archive(rings_); }

 private:
  std::vector<std::vector<double>> rings_;  // By factor; indexed by the count modulo the lag.
};

}  // namespace tauline
