#include "estimators/comparison/pooled_rows.hpp"

#include <algorithm>
#include <numeric>

#include "tauline/detail/random.hpp"

namespace tauline::detail {
namespace {

constexpr double kMostRowsOfSide = 250'000;

void append_side(const RowSample& sample, PooledRows& pooled) {
  const RowSample::Held held = sample.held();
  const Rows& rows = held.rows();
  const std::vector<double> weights = sample.represented_weights();
  const double thinning = std::max(static_cast<double>(rows.size()) / kMostRowsOfSide, 1.0);
  Random random;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (weights[i] == 0 || random.uniform() * thinning > 1) continue;
    for (std::size_t j = 0; j < pooled.x.size(); ++j) pooled.x[j].push_back(rows.x(i, j));
    pooled.y.push_back(rows.y()[i]);
    pooled.weights.push_back(weights[i] * thinning);
    pooled.own_weights.push_back(std::min(rows.weight(i), weights[i]));
  }
}

}  // namespace

PooledRows::PooledRows(const RowSample& before, const RowSample& after) : x(before.predictors()) {
  append_side(before, *this);
  first_after = size();
  append_side(after, *this);
}

double PooledRows::weight_of(std::size_t side) const {
  const auto part = of_side(weights, side);
  return std::reduce(part.begin(), part.end());
}

void PooledRows::keep(std::span<const std::size_t> kept) {
  const auto shrink = [kept](std::vector<double>& values) {
    for (std::size_t i = 0; i < kept.size(); ++i) values[i] = values[kept[i]];
    values.resize(kept.size());
  };
  first_after =
      static_cast<std::size_t>(std::ranges::lower_bound(kept, first_after) - kept.begin());
  std::ranges::for_each(x, shrink);
  shrink(y);
  shrink(weights);
  shrink(own_weights);
}

}  // namespace tauline::detail
