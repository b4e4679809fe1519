#include "estimators/baseline/training_rows.hpp"

#include <algorithm>

#include "estimators/leverage_outliers.hpp"
#include "estimators/numeric.hpp"

namespace tauline::detail {

TrainingRows TrainingRows::of(const RowSample& sample) {
  const RowSample::Held held = sample.held();
  const Rows& rows = held.rows();
  TrainingRows all{
      rows.predictors(), {}, {rows.y().begin(), rows.y().end()}, sample.represented_weights()};
  if (all.columns > 0 && all.size() > 0)
    all.x.assign(&rows.x(0, 0), &rows.x(0, 0) + (all.columns * all.size()));
  if (!std::ranges::contains(all.weights, 0)) return all;
  return all.where([&all](std::size_t i) { return all.weights[i] > 0; });
}

TrainingRows TrainingRows::where(const std::function<bool(std::size_t)>& keeps) const {
  std::vector<std::size_t> kept;
  for (std::size_t i = 0; i < size(); ++i) {
    if (keeps(i)) kept.push_back(i);
  }
  const auto copy = [&kept](std::span<const double> from, std::vector<double>& to) {
    for (const std::size_t i : kept) to.push_back(from[i]);
  };
  TrainingRows result{columns};
  result.x.reserve(columns * kept.size());
  for (std::size_t j = 0; j < columns; ++j) copy(column(j), result.x);
  copy(y, result.y);
  copy(weights, result.weights);
  return result;
}

std::vector<std::vector<double>> fit_lines(const TrainingRows& rows, std::size_t count,
                                           const std::vector<double>& taus,
                                           RegressionOptions options) {
  std::vector<double> weights = rows.weights;
  if (rows.size() > RowSample::kAlwaysExact) set_aside_leverage_outliers(rows.rows(count), weights);
  std::vector<std::vector<double>> lines;
  for (QuantileFit& fit : fit_quantiles(rows.rows(count).with_weights(weights), taus, options)) {
    if (!options.intercept) fit.coefficients.insert(fit.coefficients.begin(), 0);
    lines.push_back(std::move(fit.coefficients));
  }
  return lines;
}

std::vector<double> values_of_line(std::span<const double> line, const Rows& rows) {
  std::vector<double> values(rows.size(), line[0]);
  for (std::size_t j = 0; j + 1 < line.size(); ++j) {
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = saturate(values[i] + saturate(line[j + 1] * rows.x(i, j)));
  }
  return values;
}

}  // namespace tauline::detail
