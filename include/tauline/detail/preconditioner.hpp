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

  /// Takes centres and units from the medians of `rows` records, stored one after another.
  void start(std::span<const double> records, std::size_t rows);
  /// Appends a predictor that has been zero so far.
  void widen();
  /// Notes an unusual value of a predictor in `near_constant`. Returns true if that gave the
  /// predictor a new unit, which invalidates its slopes.
  bool observe(std::size_t column, double value);
  /// Brings the inverse up to date, and moves the centre to the mean. Returns the move, in units.
  std::vector<double> refresh();

  bool operator==(const Preconditioner&) const = default;
  void serialize(auto& archive) {
    archive(centre, inverse_unit, near_constant, weight, sums, products, inverse);
  }

  /// A predictor that has left its usual value too seldom to have a reliable unit.
  struct NearConstant {
    std::uint64_t column;
    double usual;
    std::uint64_t variations;
    bool operator==(const NearConstant&) const = default;
    void serialize(auto& archive) { archive(column, usual, variations); }
  };

  std::vector<double> centre;
  std::vector<double> inverse_unit;  // 0 while the predictor is constant.
  std::vector<NearConstant> near_constant;
  double weight = 0;
  std::vector<double> sums;
  std::vector<double> products;  // The lower triangle, row after row, padded with zeros.
  std::vector<double> inverse;   // Of the covariance.
};

}  // namespace tauline::detail
