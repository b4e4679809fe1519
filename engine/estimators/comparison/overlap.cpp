#include "estimators/comparison/overlap.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

namespace tauline::detail {
namespace {

constexpr int kTrimmingPasses = 3;  // Dropping rows narrows the ranges of the other predictors.
constexpr double kLeastPairsToCut = 24;
constexpr double kMostStrata = 256;  // About.
constexpr std::size_t kRowsToChooseCut = 512;

/// A stratum's rows, by side.
std::array<std::span<const std::size_t>, 2> sides_of(const PooledRows& rows,
                                                     const Stratum& stratum) {
  const auto middle = std::ranges::lower_bound(stratum, rows.first_after);
  return {std::span(stratum.begin(), middle), std::span(middle, stratum.end())};
}

/// The rows on each of two equal sides that would tell as much.
double pairs_in(const PooledRows& rows, const Stratum& stratum) {
  const auto [before, after] = sides_of(rows, stratum);
  return 2 * static_cast<double>(before.size() * after.size()) /
         static_cast<double>(std::max(stratum.size(), 1UZ));
}

/// Up to kRowsToChooseCut of each side, evenly spaced.
Stratum spaced_rows(const PooledRows& rows, const Stratum& stratum) {
  Stratum chosen;
  for (const auto side : sides_of(rows, stratum)) {
    const std::size_t count = std::min(side.size(), kRowsToChooseCut);
    for (std::size_t k = 0; k < count; ++k) chosen.push_back(side[k * side.size() / count]);
  }
  return chosen;
}

struct Cut {
  std::size_t predictor;
  double threshold;  ///< The least value of the upper part.
  double imbalance;
};

/// Near the median; empty if the predictor is constant.
std::optional<Cut> median_cut(const PooledRows& rows, const Stratum& chosen,
                              std::size_t predictor) {
  const std::vector<double>& x = rows.x[predictor];
  std::vector<double> sorted(chosen.size());
  std::ranges::transform(chosen, sorted.begin(), [&x](std::size_t row) { return x[row]; });
  std::ranges::sort(sorted);
  const auto above_least = std::ranges::upper_bound(sorted, sorted.front());
  if (above_least == sorted.end()) return std::nullopt;
  const double threshold = std::max(sorted[sorted.size() / 2], *above_least);
  std::array<double, 2> lower{};
  std::array<double, 2> whole{};
  for (const std::size_t row : chosen) {
    whole[rows.side_of(row)] += rows.weights[row];
    if (x[row] < threshold) lower[rows.side_of(row)] += rows.weights[row];
  }
  const double before = lower[0] / whole[0];
  const double after = lower[1] / whole[1];
  const double spread = std::sqrt((before + after) * std::max(2 - before - after, 0.0));
  return Cut{predictor, threshold, std::abs(before - after) / std::max(spread, 1e-9)};
}

std::optional<Cut> best_cut(const PooledRows& rows, const Stratum& stratum) {
  const Stratum chosen = spaced_rows(rows, stratum);
  std::optional<Cut> best;
  for (std::size_t j = 0; j < rows.x.size(); ++j) {
    const std::optional<Cut> cut = median_cut(rows, chosen, j);
    if (cut && (!best || cut->imbalance > best->imbalance)) best = cut;
  }
  return best;
}

}  // namespace

void trim_to_common_ranges(PooledRows& rows) {
  for (int pass = 0; pass < kTrimmingPasses; ++pass) {
    if (rows.first_after == 0 || rows.first_after == rows.size()) return;
    std::vector<std::size_t> kept(rows.size());
    std::ranges::iota(kept, 0UZ);
    for (const std::vector<double>& x : rows.x) {
      const auto before = std::ranges::minmax(rows.of_side(x, 0));
      const auto after = std::ranges::minmax(rows.of_side(x, 1));
      const double low = std::max(before.min, after.min);
      const double high = std::min(before.max, after.max);
      std::erase_if(kept, [&](std::size_t row) { return x[row] < low || x[row] > high; });
    }
    const bool few_dropped = 20 * (rows.size() - kept.size()) <= rows.size();
    rows.keep(kept);
    if (few_dropped) return;
  }
}

std::vector<Stratum> shared_strata(const PooledRows& rows) {
  std::vector<Stratum> waiting = {Stratum(rows.size())};
  std::ranges::iota(waiting[0], 0UZ);
  const double least = std::max(kLeastPairsToCut, 2 * pairs_in(rows, waiting[0]) / kMostStrata);
  std::vector<Stratum> strata;
  while (!waiting.empty()) {
    Stratum stratum = std::move(waiting.back());
    waiting.pop_back();
    const double pairs = pairs_in(rows, stratum);
    if (pairs == 0) continue;
    const std::optional<Cut> cut = pairs >= 2 * least ? best_cut(rows, stratum) : std::nullopt;
    if (!cut) {
      strata.push_back(std::move(stratum));
      continue;
    }
    std::array<Stratum, 2> parts;
    for (const std::size_t row : stratum)
      parts[rows.x[cut->predictor][row] < cut->threshold ? 0 : 1].push_back(row);
    for (Stratum& part : parts) waiting.push_back(std::move(part));
  }
  return strata;
}

std::vector<double> overlap_weights(const PooledRows& rows, const std::vector<Stratum>& strata) {
  std::vector<double> weights(rows.size());
  for (const Stratum& stratum : strata) {
    std::array<double, 2> totals{};
    for (const std::size_t row : stratum) totals[rows.side_of(row)] += rows.weights[row];
    for (const std::size_t row : stratum)
      weights[row] = totals[1 - rows.side_of(row)] / (totals[0] + totals[1]);
  }
  return weights;
}

}  // namespace tauline::detail
