// kernels.cpp includes this once for each instruction set, so it has no include guard.
// NOLINTBEGIN(misc-definitions-in-headers, misc-anonymous-namespace-in-header)

#include "tauline/forecast_score.hpp"

#include <cmath>

#include "estimators/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tauline::detail::HWY_NAMESPACE {
namespace {

// Levels fill the lanes, so each sum takes its records in order, wherever batches were cut.
// `sums` has each level's half loss, then what it covered, then its weight; kWidth of each.
void score_kernel(const Rows& rows, const double* taus, std::size_t count,
                  std::span<const double> forecasts, std::size_t levels, double* sums) {
  for (std::size_t l = 0; l < count; l += kLanes) {
    const auto tau = load(taus + l);
    Vector half_loss = load(sums + l);
    Vector covered = load(sums + kWidth + l);
    Vector total = load(sums + (2 * kWidth) + l);
    std::array<double, kLanes> last{};
    for (std::size_t i = 0, at = l; i < rows.size(); ++i, at += levels) {
      const double* from = &forecasts[at];
      if (at + kLanes > forecasts.size()) [[unlikely]] {
        from = std::ranges::copy(forecasts.subspan(at), last.data()).out - (forecasts.size() - at);
      }
      if (std::isnan(forecasts[at])) continue;
      const Vector y = all(rows.y()[i]);
      const Vector weight = all(rows.weight(i));
      const auto covers = y <= load(from);
      const Vector share = hn::IfThenElse(covers, tau - all(1), tau);
      half_loss = hn::MulAdd(weight, ((y * all(0.5)) - (load(from) * all(0.5))) * share, half_loss);
      covered += hn::IfThenElseZero(covers, weight);
      total += weight;
    }
    store(half_loss, sums + l);
    store(covered, sums + kWidth + l);
    store(total, sums + (2 * kWidth) + l);
  }
}

}  // namespace
}  // namespace tauline::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tauline {
namespace detail {
namespace {

HWY_EXPORT(score_kernel);

auto best_score_kernel() { return &HWY_DYNAMIC_DISPATCH(score_kernel); }

}  // namespace
}  // namespace detail

void ForecastScore::add(const Rows& rows, std::span<const double> taus,
                        std::span<const double> forecasts, std::span<ForecastScore> scores) {
  using detail::kWidth;
  for (std::size_t first = 0; first < taus.size() && rows.size() > 0; first += kWidth) {
    const auto group = scores.subspan(first, std::min(kWidth, taus.size() - first));
    std::array<double, kWidth> levels{};
    std::array<double, 3 * kWidth> sums{};
    for (std::size_t l = 0; l < group.size(); ++l) {
      levels[l] = taus[first + l];
      sums[l] = group[l].half_loss_;
      sums[kWidth + l] = group[l].covered_;
      sums[(2 * kWidth) + l] = group[l].weight_;
    }
    detail::best_score_kernel()(rows, levels.data(), group.size(), forecasts.subspan(first),
                                taus.size(), sums.data());
    for (std::size_t l = 0; l < group.size(); ++l) {
      group[l].half_loss_ = sums[l];
      group[l].covered_ = sums[kWidth + l];
      group[l].weight_ = sums[(2 * kWidth) + l];
    }
  }
}

}  // namespace tauline
#endif
// NOLINTEND(misc-definitions-in-headers, misc-anonymous-namespace-in-header)
