#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tauline::detail {

/// Recursive ridge regression through the origin, in which each record is weighted once, as by
/// Huber's loss. It forgets slowly. It needs far fewer records than subgradient steps do.
class HuberRegression {
 public:
  static constexpr std::size_t kInputs = 18;
  using Inputs = std::array<double, kInputs>;

  [[nodiscard]] double predict(const Inputs& inputs) const;
  /// `scale` is the usual size of a residual. Inputs and target must be under 1e100 scales.
  void add(const Inputs& inputs, double target, double scale);

  void serialize(auto& archive) { archive(products_, targets_, coefficients_, count_); }

 private:
  void solve();

  std::array<double, kInputs*(kInputs + 1) / 2> products_{};  // The lower triangle, by rows.
  Inputs targets_{};
  Inputs coefficients_{};
  std::uint64_t count_ = 0;
};

}  // namespace tauline::detail
