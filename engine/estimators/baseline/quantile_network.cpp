#include "tauline/detail/quantile_network.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "estimators/baseline/column_quantiles.hpp"
#include "estimators/baseline/network_kernels.hpp"
#include "estimators/numeric.hpp"

namespace tauline::detail {
namespace {

constexpr std::size_t kValuesForQuantiles = 4096;
constexpr std::size_t kKnots = 16;

/// At the distinct values if they are few, and otherwise at quantiles that crowd towards the ends.
std::vector<double> knots_for(const Rows& rows, std::size_t column) {
  const ColumnQuantiles values(rows.size(), kValuesForQuantiles,
                               [&](std::size_t i) { return rows.x(i, column); });
  std::vector<double> knots(std::from_range, values.sorted());
  const auto drop_repeats = [&knots] {
    knots.erase(std::ranges::unique(knots).begin(), knots.end());
  };
  drop_repeats();
  // A rare value may be missing from the subset.
  for (std::size_t i = 0; i < rows.size() && knots.size() <= kKnots; ++i) {
    const auto place = std::ranges::lower_bound(knots, rows.x(i, column));
    if (place == knots.end() || *place != rows.x(i, column)) knots.insert(place, rows.x(i, column));
  }
  if (knots.size() <= kKnots) return knots;
  knots.resize(kKnots);
  for (std::size_t k = 0; k < kKnots; ++k) {
    const double even = static_cast<double>(k) / static_cast<double>(kKnots - 1);
    const double share = (1 - std::cos(std::numbers::pi * even)) / 2;
    knots[k] = values.at(clamp(share, 0.001, 0.999));
  }
  drop_repeats();
  return knots;
}

float uniform_within(double limit, Random& random) {
  return static_cast<float>(limit * ((2 * random.uniform()) - 1));
}

}  // namespace

ResponseScale ResponseScale::of(const Rows& rows) {
  const ColumnQuantiles values(rows.size(), kValuesForQuantiles,
                               [&](std::size_t i) { return rows.y()[i]; });
  // Where y takes both signs or is often zero, small values are nothing special.
  const bool positive = values.at(0.02) > 0;
  double unit = positive ? values.at(0.1) : std::max(-values.at(0.25), values.at(0.75));
  if (unit <= 0) unit = std::max(-values.at(0), values.at(1));
  ResponseScale scale{.unit = unit > 0 ? unit : 1};
  const auto at = [&](double share) { return scale.forward(values.at(share)); };
  double spread = 0;
  for (const double tail : {0.16, 0.02, 0.0})
    spread = spread > 0 ? spread : (at(1 - tail) - at(tail)) / 2;
  const double centre = at(0.5);
  scale.centre = centre;
  scale.spread = spread > 0 ? spread : 1;
  const auto [lowest, highest] = std::ranges::minmax(rows.y());
  scale.lowest = scale.forward(lowest);
  scale.highest = scale.forward(highest);
  return scale;
}

double ResponseScale::forward(double y) const {
  return (std::asinh(clip(y / unit, 1e100)) - centre) / spread;
}

double ResponseScale::inverse(double z) const {
  const double grown = std::exp(centre + (spread * clamp(z, lowest, highest)));
  return saturate(unit * (grown - (1 / grown)) / 2);
}

std::vector<float> QuantileNetwork::embedding_for(const std::vector<std::vector<double>>& knots) {
  const NetworkShape old(knots_, taus_);
  std::vector<float> embedding;
  for (std::size_t j = 0; j < knots.size(); ++j) {
    if (j < knots_.size() && knots_[j].size() > 1) {
      const NetworkShape column({&knots_[j], 1}, taus_);
      for (const float position : knot_positions(column, Rows::by_row(knots[j], knots[j]))) {
        const float knot = std::floor(position);
        const float* const low =
            &weights_[(old.first_knot[j] + static_cast<std::size_t>(knot)) * kHidden];
        for (std::size_t h = 0; h < kHidden; ++h)
          embedding.push_back(std::lerp(low[h], low[kHidden + h], position - knot));
      }
      continue;
    }
    // A new predictor starts as a straight line through its knots, and a late one as almost
    // nothing.
    std::array<float, kHidden> slopes{};
    const double limit = (trained() ? 0.01 : 2) / std::sqrt(static_cast<double>(knots.size()));
    for (float& slope : slopes) slope = uniform_within(limit, random_);
    const std::size_t last = knots[j].size() - 1;
    const std::size_t middle = last / 2;
    for (std::size_t k = 0; k <= last; ++k) {
      const float place = (static_cast<float>(k) - static_cast<float>(middle)) /
                          static_cast<float>(std::max<std::size_t>(last, 1));
      for (const float slope : slopes) embedding.push_back(2 * slope * place);
    }
  }
  return embedding;
}

std::vector<float> QuantileNetwork::initial_dense_layers() {
  const NetworkShape shape({}, taus_);
  std::vector<float> weights(shape.size());
  for (float& weight : std::span(weights).first(shape.output_layer()))
    weight = uniform_within(0.3, random_);
  std::ranges::transform(shape.levels, weights.end() - static_cast<std::ptrdiff_t>(shape.outputs),
                         normal_score);
  return weights;
}

// By the line that takes two typical values of the old scale to the same values of the new.
void QuantileNetwork::rescale_outputs(const ResponseScale& scale) {
  const double low = scale_.forward(scale.inverse(-1));
  const double high = scale_.forward(scale.inverse(1));
  if (!(high > low)) return;
  const double factor =
      clamp((std::min(1.0, scale.highest) - std::max(-1.0, scale.lowest)) / (high - low), 1e-3, 10);
  const double shift = clip(std::max(-1.0, scale.lowest) - (factor * low), 10);
  const NetworkShape shape(knots_, taus_);
  for (std::size_t w = shape.output_layer(); w < shape.size(); ++w)
    weights_[w] = static_cast<float>((factor * weights_[w]) +
                                     (w + shape.outputs >= shape.size() ? shift : 0));
}

void QuantileNetwork::adapt(const Rows& rows, std::span<const std::vector<double>> given) {
  std::vector<std::vector<double>> knots;
  while (knots.size() + given.size() < rows.predictors())
    knots.push_back(knots_for(rows, knots.size()));
  knots.append_range(given);
  const ResponseScale scale = ResponseScale::of(rows);
  if (trained()) rescale_outputs(scale);
  std::vector<float> weights = embedding_for(knots);
  trained() ? weights.append_range(
                  std::span(weights_).subspan(NetworkShape(knots_, taus_).hidden_layer() - kHidden))
            : weights.append_range(initial_dense_layers());
  weights_ = std::move(weights);
  knots_ = std::move(knots);
  scale_ = scale;
}

void QuantileNetwork::train(const Rows& rows, std::size_t records, double rate) {
  const NetworkShape shape(knots_, taus_);
  const std::vector<float> by_column = knot_positions(shape, rows);
  TrainingSet set{std::vector<float>(by_column.size()), std::vector<float>(rows.size()),
                  std::vector<float>(rows.size(), 1)};
  const double mean_weight =
      std::reduce(rows.weights().begin(), rows.weights().end()) / static_cast<double>(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (std::size_t j = 0; j < knots_.size(); ++j)
      set.positions[(i * knots_.size()) + j] = by_column[(j * rows.size()) + i];
    set.responses[i] = static_cast<float>(clip(scale_.forward(rows.y()[i]), 1e30));
    if (mean_weight > 0)
      set.weights[i] = static_cast<float>(std::max(rows.weight(i) / mean_weight, 1e-6));
  }
  const auto [lowest, highest] = std::ranges::minmax(set.responses);
  scale_.lowest = lowest;
  scale_.highest = highest;
  train_network(shape, set, records, static_cast<float>(rate), random_, weights_);
}

void QuantileNetwork::predict(const Rows& rows, std::span<double> quantiles) const {
  const NetworkShape shape(knots_, taus_);
  evaluate_network(shape, weights_, knot_positions(shape, rows), taus_.size(), quantiles);
  for (std::size_t first = 0; first < quantiles.size(); first += taus_.size()) {
    const std::span levels = quantiles.subspan(first, taus_.size());
    if (!std::ranges::is_sorted(levels)) std::ranges::sort(levels);
  }
  for (double& quantile : quantiles) quantile = scale_.inverse(quantile);
}

}  // namespace tauline::detail
