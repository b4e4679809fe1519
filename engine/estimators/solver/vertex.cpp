#include <Eigen/LU>
#include <cmath>
#include <numeric>
#include <optional>

#include "estimators/solver/problem.hpp"

namespace tauline::detail {
namespace {

constexpr std::size_t kNoRow = ~std::size_t{0};

/// Barrodale and Roberts's simplex: free one row that the fit passes through, and follow that edge
/// for as long as the loss falls. Slots start empty, holding a coordinate instead of a row.
class Simplex {
 public:
  Simplex(const Problem& problem, double tau, Eigen::VectorXd start)
      : problem_(problem),
        tau_(tau),
        gamma_(std::move(start)),
        basis_(problem.columns, kNoRow),
        edges_(Eigen::MatrixXd::Identity(problem.width(), problem.width())),
        residuals_(problem.residuals(gamma_)),
        signs_(problem.stride()),
        rates_(problem.stride()) {
    for (std::size_t i = 0; i < signs_.size(); ++i) {
      signs_[i] = problem.weight[i] * (residuals_[i] > 0 ? tau : tau - 1);
    }
  }

  Solution run() {
    bool complete = true;
    for (Eigen::Index slot = 0; slot < problem_.width(); ++slot) {
      const double dual = edges_.col(slot).dot(problem_.correlate(signs_));
      complete = pivot(slot, dual >= 0 ? 1 : -1, -std::abs(dual)) && complete;
    }
    const std::size_t limit = 1000 + (100 * problem_.columns) + (problem_.rows / 10);
    for (std::size_t step = 0; complete && step < limit; ++step) {
      if (step % 32 == 0) refactor();
      const std::optional<Edge> edge = steepest_edge();
      if (!edge) return {gamma_, basis_, true};
      if (!pivot(edge->slot, edge->direction, edge->slope)) break;
    }
    return {gamma_, complete ? basis_ : std::vector<std::size_t>(), false};
  }

 private:
  struct Edge {
    Eigen::Index slot;
    double direction;
    double slope;
  };
  struct Crossing {
    double distance;
    std::size_t row;
  };

  std::size_t& row_in(Eigen::Index slot) { return basis_[static_cast<std::size_t>(slot)]; }

  void refactor() {
    Eigen::MatrixXd rows(problem_.width(), problem_.width());
    for (Eigen::Index slot = 0; slot < rows.rows(); ++slot) {
      rows.row(slot) = problem_.row(row_in(slot));
    }
    edges_ = rows.partialPivLu().inverse();
  }

  std::optional<Edge> steepest_edge() {
    const Eigen::VectorXd duals = edges_.transpose() * problem_.correlate(signs_);
    const double round_off = 1e-14 * total_weight_;
    std::optional<Edge> best;
    double steepest = 0;
    for (Eigen::Index slot = 0; slot < duals.size(); ++slot) {
      const double weight = problem_.weight[row_in(slot)];
      const double direction = duals[slot] > 0 ? 1 : -1;
      const double slope = (weight * (direction > 0 ? 1 - tau_ : tau_)) - std::abs(duals[slot]);
      const double steepness = -slope / edges_.col(slot).norm();
      if (steepness > std::max(steepest, round_off)) {
        steepest = steepness;
        best = {slot, direction, slope};
      }
    }
    return best;
  }

  /// Collects the rows whose residual changes sign along the edge.
  void find_crossings(double least_rate) {
    crossings_.resize(problem_.rows + 1);
    std::size_t count = 0;
    for (std::size_t i = 0; i < problem_.rows; ++i) {
      crossings_[count] = {-residuals_[i] / rates_[i], i};
      count += static_cast<std::size_t>(signs_[i] * rates_[i] < 0) &
               static_cast<std::size_t>(std::abs(rates_[i]) > least_rate);
    }
    crossings_.resize(count);
  }

  /// Sorts the crossings as far as the one where the slope stops being negative, and returns it.
  std::size_t last_crossing(double slope) {
    const auto nearer = [](const Crossing& a, const Crossing& b) {
      return a.distance < b.distance;
    };
    for (std::size_t i = 0, sorted = 0;; ++i) {
      if (i == sorted) {
        sorted = std::min(crossings_.size(), 2 + (4 * sorted));
        const auto rest = std::span(crossings_).subspan(i);
        std::ranges::partial_sort(rest, rest.begin() + static_cast<std::ptrdiff_t>(sorted - i),
                                  nearer);
      }
      slope += problem_.weight[crossings_[i].row] * std::abs(rates_[crossings_[i].row]);
      if (slope >= 0 || i + 1 == crossings_.size()) return i;
    }
  }

  bool pivot(Eigen::Index slot, double direction, double slope) {
    const Eigen::VectorXd edge = direction * edges_.col(slot);
    subtract_product(nullptr, problem_.matrix(), edge.data(), rates_.data());
    find_crossings(1e-11 * edge.norm());
    if (crossings_.empty()) return false;
    const std::size_t last = last_crossing(slope);
    const auto [distance, entering] = crossings_[last];
    if (!in_range(distance * edge)) return false;
    for (const Crossing& passed : std::span(crossings_).first(last)) {
      signs_[passed.row] = problem_.weight[passed.row] * (signs_[passed.row] > 0 ? tau_ - 1 : tau_);
    }
    // Updated and not recomputed: the tiny residuals that break ties must keep their order.
    for (std::size_t i = 0; i < problem_.rows; ++i) residuals_[i] += distance * rates_[i];
    gamma_ += distance * edge;
    if (const std::size_t leaving = row_in(slot); leaving != kNoRow) {
      signs_[leaving] = problem_.weight[leaving] * (direction > 0 ? tau_ - 1 : tau_);
    }
    row_in(slot) = entering;
    signs_[entering] = 0;
    residuals_[entering] = 0;

    const Eigen::RowVectorXd along = problem_.row(entering).transpose() * edges_;
    const Eigen::VectorXd freed = edges_.col(slot) / along[slot];
    edges_.noalias() -= freed * along;
    edges_.col(slot) = freed;
    return true;
  }

  const Problem& problem_;  // NOLINT(*-avoid-const-or-ref-data-members)
  double tau_;
  double total_weight_ = std::reduce(problem_.weight.begin(), problem_.weight.end());
  Eigen::VectorXd gamma_;
  std::vector<std::size_t> basis_;
  Eigen::MatrixXd edges_;  // The inverse of the basis rows.
  AlignedVector residuals_;
  AlignedVector signs_;  // Each row's weighted subgradient; 0 in the basis.
  AlignedVector rates_;  // How fast each residual changes along the edge.
  std::vector<Crossing> crossings_;
};

}  // namespace

Solution walk_to_vertex(const Problem& problem, double tau, Eigen::VectorXd start) {
  return Simplex(problem, tau, std::move(start)).run();
}

}  // namespace tauline::detail
