#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tauline/detail/random.hpp"

namespace tauline::detail {

/// Weighted points whose distribution follows the stream's. Until thin() is called they are the
/// stream's distinct values. Every thinning step is unbiased, so rank errors cancel and stay near
/// 0.1% whatever the values are.
class RankSummary {
 public:
  struct Point {
    double value;
    double weight;
    bool operator==(const Point&) const = default;
    void serialize(auto& archive) { archive(value, weight); }
  };

  [[nodiscard]] std::span<const Point> points() const { return points_; }

  void add(double value, double weight) { points_.push_back({value, weight}); }
  /// Adds every value.
  void add_all(std::span<const double> values);
  /// Adds points that stand for `values`: the fewer, the more weight was `seen` before them.
  void add_thinned(std::span<const double> values, double seen);
  void merge(const RankSummary& other);
  void decay(double factor);

  /// Sorts the points and joins equal values.
  void sort();
  /// Joins neighbours until about a thousand points are left. They must be sorted.
  void thin();

  bool operator==(const RankSummary&) const = default;
  void serialize(auto& archive) { archive(points_, random_); }

 private:
  std::vector<Point> points_;
  Random random_;
};

}  // namespace tauline::detail
