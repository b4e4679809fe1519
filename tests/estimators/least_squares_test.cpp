#include "tauline/least_squares.hpp"

#include <gmock/gmock.h>

#include "support/data.hpp"

namespace tauline::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

LeastSquares learned(const Data& data, RegressionOptions options = {}) {
  LeastSquares estimator(data.width(), options);
  estimator.add(data.rows());
  return estimator;
}

LeastSquaresFit fit_of(const LeastSquares& estimator) { return estimator.fit().value(); }

/// The normal equations of the first rows, by elimination in extended precision.
std::vector<double> batch_solution(const Data& data, std::size_t rows, double ridge = 0) {
  const std::size_t size = data.width() + 1;
  std::vector a(size, std::vector<long double>(size + 1));
  for (std::size_t i = 0; i < rows; ++i) {
    std::vector<long double> row = {1};
    row.insert(row.end(), data.row(i).begin(), data.row(i).end());
    row.push_back(data.y[i]);
    for (std::size_t j = 0; j < size; ++j) {
      for (std::size_t k = 0; k <= size; ++k) a[j][k] += row[j] * row[k];
    }
  }
  for (std::size_t j = 1; j < size; ++j) a[j][j] += ridge;
  for (std::size_t j = 0; j < size; ++j) {
    for (std::size_t i = 0; i < size; ++i) {
      const long double factor = i == j ? 0 : a[i][j] / a[j][j];
      for (std::size_t k = 0; k <= size; ++k) a[i][k] -= factor * a[j][k];
    }
  }
  std::vector<double> solution(size);
  for (std::size_t j = 0; j < size; ++j) solution[j] = static_cast<double>(a[j][size] / a[j][j]);
  return solution;
}

TEST(LeastSquares, GivesTheTextbookUncertainty) {
  const LeastSquaresFit fit = fit_of(learned({{0, 1, 2, 3}, {1, 3, 2, 5}}));
  EXPECT_THAT(fit.coefficients, Pointwise(DoubleNear(1e-12), {1.1, 1.1}));
  EXPECT_THAT(fit.standard_errors, Pointwise(DoubleNear(1e-6), {0.972111, 0.519615}));
  EXPECT_NEAR(fit.residual_sd.value(), 1.161895, 1e-6);
  EXPECT_NEAR(fit.r_squared.value(), 1 - (2.7 / 8.75), 1e-12);
}

TEST(LeastSquares, LeavesOutWhatOneRecordCannotTell) {
  EXPECT_FALSE(LeastSquares(1).fit());
  const LeastSquaresFit fit = fit_of(learned({{7}, {5}}));
  EXPECT_THAT(fit.coefficients, ElementsAre(5, 0));
  EXPECT_THAT(fit.identified, ElementsAre(true, false));
  EXPECT_FALSE(fit.residual_sd || fit.r_squared || !fit.standard_errors.empty());
}

TEST(LeastSquares, EqualsTheBatchSolutionAfterEveryRecord) {
  Dice dice;
  const Data data = linear(300, 4, dice);
  for (const double ridge : {0.0, 7.0}) {
    LeastSquares estimator(4, {.ridge = ridge});
    for (std::size_t i = 0; i < data.size(); ++i) {
      double forecast = 0;
      estimator.forecast_and_add(data.rows().slice(i, 1), {&forecast, 1});
      if (i < 5) continue;
      EXPECT_NEAR(forecast, data.y[i] - data.residual(i, batch_solution(data, i, ridge)), 1e-9);
      ASSERT_THAT(fit_of(estimator).coefficients,
                  Pointwise(DoubleNear(1e-10), batch_solution(data, i + 1, ridge)));
    }
  }
}

TEST(LeastSquares, ReportsConstantAndCollinearColumnsUntilTheyVary) {
  Dice dice;
  LeastSquares estimator(4);
  const auto feed = [&](double freedom) {
    for (int i = 0; i < 50'000; ++i) {
      const double a = 1e6 + dice.normal();
      const double b = 1e6 + dice.normal();
      const double constant = 0.1 + (freedom * dice.normal());
      const double difference = (0.3 * a) - (0.3 * b) + (freedom * dice.normal());
      estimator.add(std::vector{a, constant, b, difference},
                    a + (5 * constant) + b + (2 * difference));
    }
  };
  feed(0);
  EXPECT_THAT(fit_of(estimator).identified, ElementsAre(true, true, false, true, false));
  EXPECT_THAT(fit_of(estimator).coefficients,
              Pointwise(DoubleNear(1e-4), {0.5, 1.6, 0.0, 0.4, 0.0}));
  feed(1);
  EXPECT_THAT(fit_of(estimator).identified, testing::Each(true));
  EXPECT_THAT(fit_of(estimator).coefficients, Pointwise(DoubleNear(1e-4), {0, 1, 5, 1, 2}));
}

TEST(LeastSquares, ForecastsWellBesideACollinearColumn) {
  Dice dice;
  Data data;
  for (int i = 0; i < 1000; ++i) {
    const double x = dice.normal();
    data.add({x, (0.1 * x) + 3}, 1 + (2 * x) + (0.01 * dice.normal()));
  }
  std::vector<double> forecasts(data.size());
  LeastSquares(2).forecast_and_add(data.rows(), forecasts);
  for (std::size_t i = 10; i < data.size(); ++i) ASSERT_NEAR(forecasts[i], data.y[i], 0.1) << i;
}

TEST(LeastSquares, LosesNoSlopeToAnOffsetOrAUnit) {
  Dice dice;
  Data data = linear(1000, 2, dice);
  for (double& x : data.x) x = std::round(x * 1024);
  const LeastSquaresFit plain = fit_of(learned(data));
  for (double& x : data.x) x = (x + 1.7e12) * 0x1p-600;
  EXPECT_NEAR(fit_of(learned(data)).coefficients[1] * 0x1p-600 / plain.coefficients[1], 1, 1e-13);
}

TEST(LeastSquares, DoesNotDependOnBatchesOrLayout) {
  Dice dice;
  Data data = linear(10'000, 5, dice);
  for (const bool weighted : {false, true}) {
    for (std::size_t i = 0; weighted && i < data.size(); ++i) {
      data.weights.push_back(dice.chance(0.01) ? 0 : dice.uniform());
    }
    const std::vector<double> columns = data.columns();
    const Rows by_column = Rows::by_column(columns, data.y, data.weights);
    LeastSquares pieces(5);
    in_pieces(data.size(), dice, [&](std::size_t first, std::size_t count) {
      pieces.add(by_column.slice(first, count));
    });
    EXPECT_EQ(pieces, learned(data));
  }
}

TEST(LeastSquares, CountsAWeightOfTwoAsTwoRecords) {
  Dice dice;
  Data data = linear(200, 2, dice);
  LeastSquares twice = learned(data);
  twice.add(data.rows());
  data.weights.assign(data.size(), 2);
  const LeastSquaresFit weighted = fit_of(learned(data));
  EXPECT_THAT(weighted.coefficients, Pointwise(DoubleNear(1e-12), fit_of(twice).coefficients));
  EXPECT_THAT(weighted.standard_errors,
              Pointwise(DoubleNear(1e-12), fit_of(twice).standard_errors));
}

TEST(LeastSquares, MergesToOnePass) {
  Dice dice;
  Data data = linear(5000, 3, dice);
  for (std::size_t k = 0; k < data.x.size(); ++k) data.x[k] += static_cast<double>(k) / 100;
  LeastSquares merged(3);
  in_pieces(data.size(), dice, [&](std::size_t first, std::size_t count) {
    LeastSquares shard(3);
    shard.add(data.rows().slice(first, count));
    merged.merge(shard);
  });
  EXPECT_THAT(fit_of(merged).coefficients,
              Pointwise(DoubleNear(1e-11), fit_of(learned(data)).coefficients));
  EXPECT_THROW(merged.merge(LeastSquares(2)), std::invalid_argument);
}

TEST(LeastSquares, DoesNotWindUpWhileForgetting) {
  LeastSquares estimator(1, {.intercept = false});
  for (int i = -100'000; i <= 100; ++i) {
    const double x = std::max(i, 0);
    estimator.decay(0.99);
    estimator.add({&x, 1}, 2 * x);
  }
  EXPECT_NEAR(fit_of(estimator).coefficients[0], 2, 1e-12);
  EXPECT_TRUE(all_finite(fit_of(estimator).standard_errors));
}

TEST(LeastSquares, ForgetsEvenAnExtremeFirstRecord) {
  Dice dice;
  LeastSquares estimator = learned({{1e200}, {-1e250}});
  for (int round = 0; round < 200; ++round) {
    estimator.decay(1e-4);
    estimator.add(linear(100, 1, dice).rows());
  }
  EXPECT_THAT(fit_of(estimator).coefficients, Pointwise(DoubleNear(0.4), {1, 2}));
}

TEST(LeastSquares, IsFiniteForAnyFiniteInput) {
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    Dice dice(seed);
    const Data data = extreme(2 + dice.below(200), 1 + dice.below(4), dice);
    LeastSquares estimator(data.width(),
                           {dice.chance(0.7), dice.chance(0.3) ? std::abs(dice.extreme()) : 0});
    std::vector<double> forecasts(data.size());
    estimator.forecast_and_add(data.rows(), forecasts);
    if (dice.chance(0.5)) estimator.decay(dice.uniform());
    const LeastSquaresFit fit = fit_of(estimator);
    ASSERT_TRUE(all_finite(fit.coefficients) && all_finite(fit.standard_errors) &&
                all_finite(std::span(forecasts).subspan(1)) &&
                std::isfinite(fit.residual_sd.value_or(0)) &&
                std::isfinite(fit.r_squared.value_or(0)))
        << seed;
  }
}

}  // namespace
}  // namespace tauline::test
