// kernels.cpp includes this once for each instruction set, so it has no include guard.
// NOLINTBEGIN(misc-definitions-in-headers, misc-anonymous-namespace-in-header)

#include "estimators/solver/simplex.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "estimators/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Near the optimum an edge crosses few rows, and picking them one by one beats sorting.
constexpr std::size_t kCrossingsBeforeSorting = 12;

class Walk {
 public:
  explicit Walk(Simplex& simplex)
      : s_(&simplex),
        width_(simplex.z.width),
        slots_(padded(width_)),
        height_(simplex.z.height),
        buffer_((2 * height_) + (5 * slots_)) {
    std::fill(edge_, buffer_.data() + buffer_.size(), 0);
    std::fill(up_cost_ + width_, up_cost_ + slots_, kLargest);
    std::fill(down_cost_ + width_, down_cost_ + slots_, kLargest);
    for (std::size_t slot = 0; slot < width_; ++slot) price(slot);
  }

  Simplex::End run(std::size_t steps) {
    for (; steps > 0; --steps) {
      const std::optional<Edge> edge = steepest_edge();
      if (!edge) return Simplex::End::kOptimal;
      if (!follow(*edge)) return Simplex::End::kOutOfRows;
    }
    return Simplex::End::kOutOfSteps;
  }

 private:
  struct Edge {
    std::size_t slot;
    double direction;
    double slope;
  };

  [[nodiscard]] double* edges(std::size_t coordinate) const {
    return &s_->edges[coordinate * slots_];
  }
  [[nodiscard]] double z(std::size_t row, std::size_t j) const {
    return s_->z.values[(j * height_) + row];
  }

  /// Sets what the slope of the loss gains when the fit moves up or down off the slot's row.
  void price(std::size_t slot) {
    const double weight = s_->basis[slot] == Simplex::kNoRow ? 0 : s_->weights[s_->basis[slot]];
    up_cost_[slot] = weight * (1 - s_->tau);
    down_cost_[slot] = weight * s_->tau;
  }

  void set_sign(std::size_t row, double share) {
    const double sign = s_->weights[row] * share;
    const double change = sign - s_->signs[row];
    s_->signs[row] = sign;
    for (std::size_t j = 0; j < width_; ++j) s_->gradient[j] += change * z(row, j);
  }

  /// The first row at this distance, or the number of rows if there is none.
  [[nodiscard]] HWY_INLINE std::size_t row_at(double distance) const {
    for (std::size_t first = 0; first < height_; first += kLanes) {
      const auto equal = load(distances_ + first) == all(distance);
      if (!hn::AllFalse(kTag, equal))
        return first + static_cast<std::size_t>(hn::FindFirstTrue(kTag, equal));
    }
    return height_;
  }

  std::optional<Edge> steepest_edge() {
    Vector most = all(0);
    for (std::size_t k = 0; k < slots_; k += kLanes) {
      Vector dual = all(0);
      Vector square = all(1e-300);
      for (std::size_t j = 0; j < width_; ++j) {
        const Vector part = load(edges(j) + k);
        dual = hn::MulAdd(part, all(s_->gradient[j]), dual);
        square = hn::MulAdd(part, part, square);
      }
      const Vector steepness =
          hn::Max(dual - load(up_cost_ + k), hn::Neg(dual) - load(down_cost_ + k)) /
          hn::Sqrt(square);
      store(dual, duals_ + k);
      store(steepness, steepness_ + k);
      most = hn::IfThenElse(steepness > most, steepness, most);
    }
    const double steepest = max_of(most);
    const auto slot = static_cast<std::size_t>(
        steepest > s_->round_off
            ? std::find(steepness_, steepness_ + width_, steepest) - steepness_
            : std::ranges::find(s_->basis, Simplex::kNoRow) - s_->basis.begin());
    if (slot == width_) return std::nullopt;
    const bool up = duals_[slot] >= 0;
    return Edge{slot, up ? 1.0 : -1.0, (up ? up_cost_ : down_cost_)[slot] - std::abs(duals_[slot])};
  }

  /// Finds how fast each residual falls along the edge, and at what distance it changes sign.
  /// Returns the least distance, which is infinite if the edge crosses no row.
  double measure(double least_rate) {
    Vector nearest = all(kInfinity);
    for (std::size_t i = 0; i < height_; i += kLanes) {
      const double* column = s_->z.values + i;
      Vector rate = all(0);
      for (std::size_t j = 0; j < width_; ++j, column += height_)
        rate = hn::MulAdd(all(edge_[j]), load(column), rate);
      const auto crosses =
          hn::And(load(&s_->signs[i]) * rate > all(0), hn::Abs(rate) > all(least_rate));
      const Vector distance =
          hn::IfThenElse(crosses, load(&s_->residuals[i]) / rate, all(kInfinity));
      store(rate, rates_ + i);
      store(distance, distances_ + i);
      nearest = hn::Min(distance, nearest);
    }
    return min_of(nearest);
  }

  /// Lists the rows that the edge crosses, up to the one where the slope stops being negative.
  void cross(double nearest, double slope) {
    crossed_.clear();
    const auto stops_at = [&](std::size_t row) {
      slope += s_->weights[row] * std::abs(rates_[row]);
      return slope >= -s_->round_off;
    };
    while (nearest < kInfinity && crossed_.size() < kCrossingsBeforeSorting) {
      const std::size_t row = row_at(nearest);
      if (row == height_) break;
      crossed_.emplace_back(nearest, row);
      if (stops_at(row)) return;
      const std::size_t first = row - (row % kLanes);
      const auto taken = lane_of(row, first);
      store(hn::IfThenElse(taken, all(kInfinity), load(distances_ + first)), distances_ + first);
      Vector least = all(kInfinity);
      for (std::size_t i = 0; i < height_; i += kLanes)
        least = hn::Min(load(distances_ + i), least);
      nearest = min_of(least);
    }
    std::size_t next = crossed_.size();
    for (std::size_t row = 0; row < height_; ++row) {
      if (distances_[row] < kInfinity) crossed_.emplace_back(distances_[row], row);
    }
    for (std::size_t sorted = next; next < crossed_.size(); ++next) {
      if (next == sorted) {
        sorted = std::min(crossed_.size(), 4 * sorted);
        const auto rest = std::span(crossed_).subspan(next);
        std::ranges::partial_sort(rest, rest.begin() + static_cast<std::ptrdiff_t>(sorted - next));
      }
      if (stops_at(crossed_[next].second)) return crossed_.resize(next + 1);
    }
    if (!s_->has_every_row) crossed_.clear();
  }

  bool follow(const Edge& edge) {
    double square = 0;
    for (std::size_t j = 0; j < width_; ++j) {
      edge_[j] = edge.direction * edges(j)[edge.slot];
      square += edge_[j] * edge_[j];
    }
    if (!(square < 1e200)) return false;
    cross(measure(1e-11 * std::sqrt(square)), edge.slope);
    if (crossed_.empty()) return false;
    const auto [distance, entering] = crossed_.back();
    if (!(distance * distance * square < 1e290)) return false;
    // Updated and not recomputed: the tiny residuals that break ties must keep their order.
    for (std::size_t i = 0; i < height_; i += kLanes) {
      store(hn::NegMulAdd(all(distance), load(rates_ + i), load(&s_->residuals[i])),
            &s_->residuals[i]);
    }
    s_->residuals[entering] = 0;
    crossed_.pop_back();
    for (const auto& [unused, row] : crossed_)
      set_sign(row, s_->signs[row] > 0 ? s_->tau - 1 : s_->tau);
    set_sign(entering, 0);
    const std::size_t leaving = std::exchange(s_->basis[edge.slot], entering);
    if (leaving != Simplex::kNoRow) set_sign(leaving, edge.direction > 0 ? s_->tau - 1 : s_->tau);
    price(edge.slot);
    for (std::size_t j = 0; j < width_; ++j) s_->gamma[j] += distance * edge_[j];
    exchange(edge.slot, entering);
    return true;
  }

  /// The rank-one change of the inverse. The edge must still be the one that was followed.
  void exchange(std::size_t slot, std::size_t entering) {
    const double per_rate = 1 / rates_[entering];
    for (std::size_t k = 0; k < slots_; k += kLanes) {
      Vector along = all(0);
      for (std::size_t j = 0; j < width_; ++j)
        along = hn::MulAdd(all(z(entering, j)), load(edges(j) + k), along);
      const auto own = lane_of(slot, k);
      along = hn::IfThenElse(own, all(-1), along) * all(per_rate);
      for (std::size_t j = 0; j < width_; ++j) {
        store(hn::NegMulAdd(all(edge_[j]), along, hn::IfThenZeroElse(own, load(edges(j) + k))),
              edges(j) + k);
      }
    }
  }

  Simplex* s_;
  std::size_t width_;
  std::size_t slots_;
  std::size_t height_;
  AlignedVector buffer_;
  double* rates_ = buffer_.data();
  double* distances_ = rates_ + height_;
  double* edge_ = distances_ + height_;
  double* duals_ = edge_ + slots_;
  double* steepness_ = duals_ + slots_;
  double* up_cost_ = steepness_ + slots_;
  double* down_cost_ = up_cost_ + slots_;
  std::vector<std::pair<double, std::size_t>> crossed_;
};

Simplex::End walk_kernel(Simplex& simplex, std::size_t steps) { return Walk(simplex).run(steps); }

}  // namespace
}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauline::detail {

HWY_EXPORT(walk_kernel);

Simplex::End Simplex::run(std::size_t steps) {
  return HWY_DYNAMIC_DISPATCH(walk_kernel)(*this, steps);
}

}  // namespace tauline::detail
#endif
// NOLINTEND(misc-definitions-in-headers, misc-anonymous-namespace-in-header)
