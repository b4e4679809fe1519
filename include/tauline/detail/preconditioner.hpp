#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tauline::detail {

/// Centres and decorrelates the predictors, so that a subgradient step means the same whatever
/// their units and however they are related. Rows far from the rest get little weight in it.
struct Preconditioner {
  [[nodiscard]] std::size_t size() const { return sums.size(); }

  /// Starts from `rows` records, one after another, by medians.
  void start(std::span<const double> records, std::size_t rows);
  /// Appends a predictor that has been zero so far.
  void widen();
  /// Notes a value of a predictor whose unit is still `unsettled`. Returns true if that gave the
  /// predictor a new unit, which voids what was learned about it.
  bool sight(std::size_t column, double value);
  /// Brings the inverse up to date, and moves the centre to the mean. Returns the move, in units.
  std::vector<double> refresh();

  bool operator==(const Preconditioner&) const = default;
  void serialize(auto& archive) {
    archive(centre, per_unit, unsettled, weight, sums, products, inverse);
  }

  /// A predictor that has hardly varied.
  struct Unsettled {
    std::uint64_t column;
    double usual;
    std::uint64_t sightings;
    bool operator==(const Unsettled&) const = default;
    void serialize(auto& archive) { archive(column, usual, sightings); }
  };

  std::vector<double> centre;
  std::vector<double> per_unit;  // 0 while the predictor is constant.
  std::vector<Unsettled> unsettled;
  double weight = 0;
  std::vector<double> sums;
  std::vector<double> products;  // The lower triangle, row after row; then some zeros.
  std::vector<double> inverse;   // Of the covariance.
};

}  // namespace tauline::detail
