#include "tauline/quantile_fit.hpp"

#include <gmock/gmock.h>

#include "support/data.hpp"

namespace tauline::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

QuantileFit fit_of(const Data& data, double tau, RegressionOptions options = {}) {
  QuantileFit fit = fit_quantiles(data.rows(), {tau}, options).at(0);
  EXPECT_TRUE(fit.converged);
  return fit;
}

/// With one predictor, some optimal line passes through two records.
double best_line_through_two(const Data& data, double tau) {
  double best = HUGE_VAL;
  for (std::size_t a = 0; a < data.size(); ++a) {
    for (std::size_t b = 0; b <= a; ++b) {
      const double slope =
          data.x[a] == data.x[b] ? 0 : (data.y[a] - data.y[b]) / (data.x[a] - data.x[b]);
      best = std::min(best, data.loss(std::vector{data.y[a] - (slope * data.x[a]), slope}, tau));
    }
  }
  return best;
}

/// The objective is convex, so a point from which no step gains is the optimum.
void expect_no_better_neighbour(const Data& data, const QuantileFit& fit, double ridge = 0) {
  const auto objective = [&](const std::vector<double>& theta) {
    double sum = data.loss(theta, fit.tau);
    for (const double slope : std::span(theta).subspan(1)) sum += ridge * slope * slope;
    return sum;
  };
  const double found = objective(fit.coefficients);
  EXPECT_NEAR(fit.objective, found, 1e-10 * found);
  Dice dice;
  for (int attempt = 0; attempt < 60; ++attempt) {
    std::vector<double> moved = fit.coefficients;
    const double size = std::pow(10, -1 - (5 * dice.uniform()));
    for (double& value : moved) value += dice.chance(0.5) ? size * dice.normal() : 0;
    ASSERT_GE(objective(moved), found * (1 - 1e-11));
  }
}

TEST(QuantileFit, MatchesBruteForceWithTiesAndWeights) {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    Dice dice(seed);
    Data data = linear(1 + dice.below(40), 1, dice);
    for (std::size_t i = 0; i < data.size(); ++i) {
      if (seed % 2 == 0) data.x[i] = std::round(data.x[i]);
      if (seed % 4 < 2) data.y[i] = std::round(data.y[i] / 2);
      if (seed % 3 == 0) data.weights.push_back(static_cast<double>(i == 0 ? 1 : dice.below(4)));
    }
    const double tau = 0.02 + (0.96 * dice.uniform());
    ASSERT_NEAR(data.loss(fit_of(data, tau).coefficients, tau), best_line_through_two(data, tau),
                1e-10)
        << seed;
  }
}

// A trace of ridge takes the interior point, which shares no step with the descent and the simplex.
TEST(QuantileFit, AgreesWithTheInteriorPointOnAwkwardData) {
  for (std::uint64_t seed = 0; seed < (kSanitized ? 120 : 240); ++seed) {
    Dice dice(seed);
    Data data = linear(50 + dice.below(2500), 1 + dice.below(seed % 10 == 0 ? 40 : 10), dice);
    const std::size_t width = data.width();
    for (std::size_t i = 0; i < data.size(); ++i) {
      double& first = data.x[i * width];
      if (seed % 2 == 0) data.y[i] += std::exp(first) * dice.student(1.5);
      if (seed % 3 == 0) first = dice.chance(0.01) ? 1 : 0;
      if (seed % 5 == 0) data.y[i] = std::max(0.0, std::round(data.y[i] / 8));
      if (seed % 7 == 0) data.weights.push_back(std::exp(3 * dice.normal()));
      if (seed % 11 == 0 && i >= 40) {
        std::ranges::copy(data.row(i % 40), &first);
        data.y[i] = data.y[i % 40];
      }
    }
    const double tau = std::array{0.01, 0.1, 0.5, 0.9, 0.999}.at(dice.below(5));
    const double other =
        data.loss(fit_quantiles(data.rows(), {tau}, {.ridge = 1e-12}).at(0).coefficients, tau);
    ASSERT_LE(data.loss(fit_of(data, tau).coefficients, tau), (other * (1 + 1e-10)) + 1e-10)
        << seed;
  }
}

TEST(QuantileFit, IsTheSampleQuantileWithoutPredictors) {
  EXPECT_THAT(fit_of({{}, {1000, 10'000, 100'000}}, 0.5).coefficients, ElementsAre(10'000));
  EXPECT_THAT(fit_of({{}, {4, 3, 2, 1}}, 0.5).coefficients, ElementsAre(2));
  EXPECT_THAT(fit_of({{}, {1, 2}, {3e9, 2e9}}, 0.9).coefficients, ElementsAre(2));
  EXPECT_TRUE(fit_quantiles(Rows::by_row({}, {}), {0.5}).empty());
}

TEST(QuantileFit, FindsAnExactLineAmongZeroResiduals) {
  Dice dice;
  Data data;
  for (int i = 0; i < 50'000; ++i) {
    const auto x = static_cast<double>(dice.below(20));
    data.add({x}, 3 + (2 * x) + (dice.chance(0.7) ? 0 : dice.normal()));
  }
  EXPECT_THAT(fit_of(data, 0.6).coefficients, Pointwise(DoubleNear(1e-13), {3, 2}));
}

TEST(QuantileFit, PassesThroughEveryRecordWhenThereAreFewerThanColumns) {
  Dice dice;
  const Data data = linear(4, 9, dice);
  const QuantileFit fit = fit_of(data, 0.3);
  EXPECT_LT(data.loss(fit.coefficients, 0.3), 1e-10);
  EXPECT_EQ(std::ranges::count(fit.identified, true), 4);
  EXPECT_TRUE(fit.standard_errors.empty());
}

TEST(QuantileFit, CopesWithRareIndicatorsCollinearityAndUnixTime) {
  Dice dice;
  Data data;
  for (int i = 0; i < 60'000; ++i) {
    const double x = dice.normal();
    const double rare = i % 20'000 == 5 ? 1 : 0;
    data.add({x, rare, 2 * x, 1.7e9 + i}, x + (50 * rare) + (i / 1e4) + dice.student(2));
  }
  for (const double tau : {0.01, 0.5, 0.999}) {
    const QuantileFit fit = fit_of(data, tau);
    EXPECT_THAT(fit.identified, ElementsAre(true, true, true, false, true));
    expect_no_better_neighbour(data, fit);
  }
}

TEST(QuantileFit, IsUnmovedByHowFarOutliersLie) {
  Dice dice;
  Data data = linear(20'000, 2, dice);
  for (const double ridge : {0.0, 50.0}) {
    std::vector<std::vector<double>> found;
    for (const double outlier : {100.0, 1e12, 1e300}) {
      for (std::size_t i = 0; i < data.size(); i += 10) data.y[i] = outlier;
      found.push_back(fit_of(data, 0.5, {.ridge = ridge}).coefficients);
      EXPECT_THAT(found.back(), Pointwise(DoubleNear(1e-7), found.front()));
    }
  }
}

TEST(QuantileFit, MinimisesThePenalisedLossWithARidge) {
  for (const std::size_t rows : {3U, 100U, 30'000U}) {
    for (const double ridge : {1e-3, 10.0, 1e6}) {
      Dice dice(rows);
      const Data data = linear(rows, 4, dice);
      expect_no_better_neighbour(data, fit_of(data, 0.8, {.ridge = ridge}), ridge);
    }
  }
}

TEST(QuantileFit, FitsThroughTheOrigin) {
  const Data data{{1, 2, 4, 0}, {3, 2, 8, 5}};
  EXPECT_THAT(fit_of(data, 0.5, {.intercept = false}).coefficients, ElementsAre(2));
}

TEST(QuantileFit, IsFiniteForAnyFiniteInput) {
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    Dice dice(seed);
    const Data data = extreme(1 + dice.below(seed % 20 == 0 ? 5000 : 100), 1 + dice.below(3), dice);
    const RegressionOptions options{dice.chance(0.7),
                                    dice.chance(0.3) ? std::abs(dice.extreme()) : 0};
    for (const QuantileFit& fit : fit_quantiles(data.rows(), {0.1, 0.5}, options)) {
      ASSERT_TRUE(all_finite(fit.coefficients) && all_finite(fit.standard_errors) &&
                  std::isfinite(fit.objective))
          << seed;
    }
  }
}

}  // namespace
}  // namespace tauline::test
