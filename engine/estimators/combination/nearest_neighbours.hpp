#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "estimators/combination/transform.hpp"

namespace tauline::detail {

/// Forecasts y by its weighted quantiles among the recent records that followed a similar past.
/// Unlike a regression, it can forecast a y that jumps between distinct states.
class NearestNeighbours {
 public:
  /// Describes a record's past: the last value, its running mean and a forecast, all transformed.
  using Point = std::array<double, 3>;

  [[nodiscard]] bool empty() const { return values_.empty(); }
  /// `range` is that of recent values, transformed. There must be a record.
  void quantiles(const Point& point, double range, std::span<const double> taus,
                 std::span<double> out) const;
  /// Drops the oldest record if there are `capacity` already.
  void add(const Point& point, double y, std::size_t capacity);
  void convert(const AsinhTransform& from, const AsinhTransform& to);

  void serialize(auto& archive) {
    archive(values_, ages_);
    std::apply(archive, coordinates_);
  }

 private:
  std::vector<double> values_;  // Sorted; the other vectors are in the same order.
  std::array<std::vector<float>, std::tuple_size_v<Point>> coordinates_;
  std::vector<std::uint16_t> ages_;
};

}  // namespace tauline::detail
