#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tauline::detail {

/// The sample quantiles of the latest values.
class SlidingQuantiles {
 public:
  /// Drops the oldest value if there are `capacity` already, which must be under 65,536.
  void add(double value, std::size_t capacity);

  [[nodiscard]] std::size_t size() const { return sorted_.size(); }
  /// There must be a value for these two.
  [[nodiscard]] double least() const { return sorted_.front(); }
  [[nodiscard]] double largest() const { return sorted_.back(); }
  /// Zero while there are no values. A level too far out for so few gets an exponential tail.
  [[nodiscard]] double quantile(double tau) const;

  void serialize(auto& archive) { archive(sorted_, ages_); }

 private:
  std::vector<double> sorted_;
  std::vector<std::uint16_t> ages_;  // Of each sorted value.
};

}  // namespace tauline::detail
