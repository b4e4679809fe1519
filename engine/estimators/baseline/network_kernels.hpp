#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tauline/detail/random.hpp"
#include "tauline/rows.hpp"

namespace tauline::detail {

inline constexpr std::size_t kHidden = 32;
/// Floats in the widest vector.
inline constexpr std::size_t kFloatWidth = 16;

/// Where a network's weights lie. First comes the embedding: a row of kHidden for each knot, and
/// one for the bias. Then come the two dense layers, each with a row for each input and one for the
/// bias.
struct NetworkShape {
  NetworkShape(std::span<const std::vector<double>> all_knots, std::span<const double> taus);

  [[nodiscard]] std::size_t hidden_layer() const { return (first_knot.back() + 1) * kHidden; }
  [[nodiscard]] std::size_t output_layer() const {
    return hidden_layer() + ((kHidden + 1) * kHidden);
  }
  [[nodiscard]] std::size_t size() const { return output_layer() + ((kHidden + 1) * outputs); }

  std::span<const std::vector<double>> knots;
  std::vector<std::size_t> first_knot;  // By predictor, and then their number.
  /// The network's own levels, then a few central ones, which steady what the layers learn.
  std::vector<float> levels;
  std::size_t outputs;  // At least two more than the levels, and whole vectors.
};

/// About the standard normal quantile.
[[nodiscard]] float normal_score(float tau);

/// Where each predictor of each row lies among its knots, from 0 to their number less one;
/// predictor after predictor.
[[nodiscard]] std::vector<float> knot_positions(const NetworkShape& shape, const Rows& rows);

/// Writes the first `count` outputs of one row after another.
void evaluate_network(const NetworkShape& shape, std::span<const float> weights,
                      std::span<const float> positions, std::size_t count,
                      std::span<double> outputs);

struct TrainingSet {
  std::vector<float> positions;
  std::vector<float> responses;
  std::vector<float> weights;  // Their mean is 1.
};

void train_network(const NetworkShape& shape, const TrainingSet& set, std::size_t records,
                   float rate, Random& random, std::span<float> weights);

}  // namespace tauline::detail
