#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tauline/column_map.hpp"
#include "tauline/detail/qr_factor.hpp"
#include "tauline/detail/shared.hpp"

namespace tauline::detail {

/// Copies of a growing QrFactor, a bounded number of them, spread evenly by weight. Two of them
/// give the summed residuals of the records in between, at any coefficients and at no cost for
/// each record.
class FactorCheckpoints {
 public:
  /// Oldest first.
  [[nodiscard]] const std::vector<Shared<QrFactor>>& factors() const { return factors_; }

  /// Call whenever `factor` has taken in more records.
  void update(const QrFactor& factor, std::size_t records);
  /// Appends the other's, whose records follow those of `factor`.
  void merge(const QrFactor& factor, const FactorCheckpoints& other);
  void decay(double factor);
  void remap(const ColumnMap& map);

  bool operator==(const FactorCheckpoints&) const = default;
  void serialize(auto& archive) { archive(factors_, records_since_); }

 private:
  [[nodiscard]] bool due(double weight, double total, std::size_t columns) const;
  void append(QrFactor factor);

  std::vector<Shared<QrFactor>> factors_;
  std::uint64_t records_since_ = 0;
};

}  // namespace tauline::detail
