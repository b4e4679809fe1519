#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "tauline/levels.hpp"
#include "tauline/rows.hpp"

namespace tauline::test {

/// Sanitizers slow the kernels some twenty times, so the longest simulations shrink under them.
#if defined(__SANITIZE_ADDRESS__) || defined(_GLIBCXX_TSAN)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

/// Seeded random numbers.
class Dice {
 public:
  explicit Dice(std::uint64_t seed = 1) : engine_(seed) {}

  double normal() { return std::normal_distribution()(engine_); }
  double uniform() { return std::uniform_real_distribution()(engine_); }
  double student(double freedom) { return std::student_t_distribution(freedom)(engine_); }
  bool chance(double probability) { return uniform() < probability; }
  std::size_t below(std::size_t limit) { return engine_() % limit; }

  /// Any finite double, with the extremes well represented.
  double extreme() {
    const double sign = chance(0.5) ? 1 : -1;
    const std::vector<double> sizes = {0,
                                       5e-324,
                                       1e-300,
                                       1,
                                       1e150,
                                       1.7976931348623157e308,
                                       std::pow(10, (600 * uniform()) - 300),
                                       normal()};
    return sign * sizes[below(sizes.size())];
  }

 private:
  std::mt19937_64 engine_;
};

/// Simulated records.
struct Data {
  void add(const std::vector<double>& predictors, double response) {
    x.insert(x.end(), predictors.begin(), predictors.end());
    y.push_back(response);
  }
  [[nodiscard]] std::size_t size() const { return y.size(); }
  [[nodiscard]] std::size_t width() const { return x.size() / y.size(); }
  [[nodiscard]] std::span<const double> row(std::size_t i) const {
    return std::span(x).subspan(i * width(), width());
  }
  [[nodiscard]] Rows rows() const { return Rows::by_row(x, y, weights); }

  [[nodiscard]] std::vector<double> columns() const {
    std::vector<double> result(x.size());
    for (std::size_t k = 0; k < x.size(); ++k)
      result[((k % width()) * size()) + (k / width())] = x[k];
    return result;
  }

  [[nodiscard]] double residual(std::size_t i, std::span<const double> coefficients) const {
    long double rest = y[i] - static_cast<long double>(coefficients[0]);
    for (std::size_t j = 0; j < width(); ++j)
      rest -= static_cast<long double>(coefficients[j + 1]) * row(i)[j];
    return static_cast<double>(rest);
  }

  /// The summed pinball loss of a line with an intercept.
  [[nodiscard]] double loss(std::span<const double> coefficients, double tau) const {
    double sum = 0;
    for (std::size_t i = 0; i < size(); ++i) {
      sum += (weights.empty() ? 1 : weights[i]) * pinball_loss(residual(i, coefficients), tau);
    }
    return sum;
  }

  std::vector<double> x;
  std::vector<double> y;
  std::vector<double> weights;
};

/// y = 1 + 2 x0 + 3 x1 + ... + standard normal noise.
inline Data linear(std::size_t rows, std::size_t predictors, Dice& dice) {
  Data data;
  std::vector<double> x(predictors);
  for (std::size_t i = 0; i < rows; ++i) {
    double y = 1 + dice.normal();
    for (std::size_t j = 0; j < predictors; ++j)
      y += static_cast<double>(j + 2) * (x[j] = dice.normal());
    data.add(x, y);
  }
  return data;
}

/// linear(), with all or a few of its values replaced by extreme ones.
inline Data extreme(std::size_t rows, std::size_t predictors, Dice& dice) {
  Data data = linear(rows, predictors, dice);
  const double share = dice.chance(0.5) ? 1 : 0.02;
  for (std::vector<double>* values : {&data.x, &data.y}) {
    for (double& value : *values) value = dice.chance(share) ? dice.extreme() : value;
  }
  return data;
}

/// Calls take(first, count) for pieces of random sizes that add up to `size`.
void in_pieces(std::size_t size, Dice& dice, auto take) {
  for (std::size_t first = 0, count = 0; first < size; first += count) {
    count = std::min(size - first, 1 + dice.below(dice.chance(0.7) ? 10 : 3000));
    take(first, count);
  }
}

inline bool all_finite(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

}  // namespace tauline::test
