#include "tauline/quantile_regressor.hpp"

#include <gmock/gmock.h>

#include <iostream>
#include <numbers>
#include <tuple>

#include "support/autoregression.hpp"
#include "support/data.hpp"
#include "tauline/least_squares.hpp"

namespace tauline::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

QuantileRegressor learned(const Rows& rows, std::vector<double> taus) {
  QuantileRegressor regressor(rows.predictors(), std::move(taus));
  regressor.add(rows);
  return regressor;
}

void expect_near_exact(const Data& data, const QuantileRegressor& regressor, double allowed) {
  const std::vector<QuantileFit> exact = fit_quantiles(data.rows(), regressor.taus());
  const std::vector<QuantileFit> found = regressor.fit();
  for (std::size_t l = 0; l < exact.size(); ++l) {
    EXPECT_LE(data.loss(found[l].coefficients, found[l].tau), allowed * exact[l].objective)
        << found[l].tau;
  }
}

/// Sorted by its first predictor, and bent, so that no part of it is like the whole.
Data ordered_stream(std::size_t size) {
  Dice dice;
  Data data;
  for (std::size_t i = 0; i < size; ++i) {
    const double t = static_cast<double>(i) / static_cast<double>(size);
    const double x = std::exp(dice.normal());
    const double rare = dice.chance(0.0005) ? 1 : 0;
    data.add({t, x, rare},
             (20 * t * t) + (x * (1 + t)) + (30 * rare) + ((1 + t) * dice.student(3)));
  }
  return data;
}

TEST(QuantileRegressor, IsExactUpTo256Records) {
  Dice dice;
  Data data = linear(256, 3, dice);
  data.x[7] = 1e9;
  expect_near_exact(data, learned(data.rows(), {0.1, 0.5, 0.99}), 1 + 1e-12);
}

TEST(QuantileRegressor, StaysWithinOnePercentOfExactOnALongOrderedStream) {
  const Data data = ordered_stream(400'000);
  expect_near_exact(data, learned(data.rows(), {0.1, 0.5, 0.9, 0.99}), 1.01);
}

TEST(QuantileRegressor, MergesShardsThatHoldDifferentPartsOfTheData) {
  const Data data = ordered_stream(200'000);
  const std::vector taus = {0.1, 0.5, 0.9, 0.99};
  QuantileRegressor merged = learned(data.rows().slice(0, 1000), taus);
  merged.merge(learned(data.rows().slice(1000, 150'000), taus));
  merged.merge(learned(data.rows().slice(151'000, 49'000), taus));
  expect_near_exact(data, merged, 1.01);
  EXPECT_THROW(merged.merge(QuantileRegressor(3, {0.5})), std::invalid_argument);
}

TEST(QuantileRegressor, FollowsWeightsOnALongStream) {
  Data data = ordered_stream(100'000);
  for (std::size_t i = 0; i < data.size(); ++i)
    data.weights.push_back(i % 100 == 0 && i < 30'000 ? 500 : 1);
  expect_near_exact(data, learned(data.rows(), {0.5, 0.9}), 1.01);
}

TEST(QuantileRegressor, KeepsTheCleanLineThatLeastSquaresLeaves) {
  Dice dice;
  Data data = linear(30'000, 2, dice);
  for (std::size_t i = 0; i < data.size(); i += 10) data.y[i] = 1e12;
  EXPECT_THAT(learned(data.rows(), {0.1, 0.5, 0.9}).fit()[1].coefficients,
              Pointwise(DoubleNear(0.1), {1.14, 2.0, 3.0}));
  LeastSquares least_squares(2);
  least_squares.add(data.rows());
  EXPECT_GT(least_squares.fit().value().coefficients[0], 1e10);
}

TEST(QuantileRegressor, SetsAsideALeverageOutlier) {
  for (const std::size_t size : {1000U, 50'000U}) {
    for (const std::size_t row : {0U, 700U}) {
      Dice dice;
      Data data = linear(size, 2, dice);
      data.x[2 * row] = 1e9;
      EXPECT_THAT(learned(data.rows(), {0.5}).fit()[0].coefficients,
                  Pointwise(DoubleNear(0.15), {1, 2, 3}));
    }
  }
}

TEST(QuantileRegressor, ScoresEachForecastBeforeLearning) {
  QuantileRegressor regressor(0, {0.25});
  EXPECT_FALSE(regressor.scores()[0].loss());
  for (const double y : {10, 14, 6}) regressor.add({}, y);
  EXPECT_EQ(regressor.scores()[0].loss(), ((0.25 * 4) + (0.75 * 4)) / 2);
  EXPECT_EQ(regressor.scores()[0].coverage(), 0.5);
}

TEST(QuantileRegressor, DoesNotDependOnBatches) {
  const Data data = ordered_stream(30'000);
  QuantileRegressor pieces(3, {0.5, 0.9});
  Dice dice;
  in_pieces(data.size(), dice, [&](std::size_t first, std::size_t count) {
    pieces.add(data.rows().slice(first, count));
  });
  EXPECT_EQ(pieces, learned(data.rows(), {0.5, 0.9}));
}

/// How often each level's intervals hold the true intercept and slope. With y = 1 + 2 x + (1 + x)
/// noise, the line of the noise's quantile q is (1 + q) + (2 + q) x. Both x and the noise have
/// about this correlation from record to record.
std::array<double, 3> interval_coverage(int size, int runs, bool skewed, double correlation) {
  const std::array normal = {-1.2815516, 0.0, 1.2815516};
  const auto noise = [skewed](double value) { return skewed ? std::exp(value) : value; };
  std::array<double, 3> covered{};
  Dice dice(3);
  for (int run = 0; run < runs; ++run) {
    Data data;
    Autoregression load(correlation, dice);
    Autoregression error(correlation, dice);
    for (int i = 0; i < size; ++i) {
      const double x = std::erfc(load.next() / std::numbers::sqrt2);
      const double y = 1 + (2 * x) + ((1 + x) * noise(error.next()));
      data.add({x, dice.normal(), dice.normal(), dice.chance(0.2) ? 1.0 : 0.0}, y);
    }
    const std::vector<QuantileFit> fits = learned(data.rows(), {0.1, 0.5, 0.9}).fit();
    for (std::size_t k = 0; k < 2 * fits.size(); ++k) {
      const double truth = static_cast<double>(1 + (k % 2)) + noise(normal[k / 2]);
      const Interval interval = fits[k / 2].intervals.at(k % 2);
      covered[k / 2] += interval.lower <= truth && truth <= interval.upper ? 0.5 / runs : 0;
    }
  }
  return covered;
}

TEST(QuantileRegressor, HasIntervalsThatCover95Percent) {
  const int fewer = kSanitized ? 16 : 1;
  const double tolerance = 0.035 * std::sqrt(fewer);
  for (const auto& [size, runs, correlation] : {std::tuple(200, 600, 0.0),
                                                {2000, 400, 0.0},
                                                {30'000, 200, 0.0},
                                                {2000, 400, 0.5},
                                                {2000, 400, 0.9},
                                                {30'000, 150, 0.98}}) {
    for (const bool skewed : {false, true}) {
      const std::array covered = interval_coverage(size, runs / fewer, skewed, correlation);
      std::cout << size << " at " << correlation << (skewed ? " lognormal: " : " normal: ")
                << testing::PrintToString(covered) << '\n';
      // With few records the intervals err on the wide side.
      EXPECT_THAT(covered, testing::Each(DoubleNear(size > 200 ? 0.953 : 0.965, tolerance)));
    }
  }
}

}  // namespace
}  // namespace tauline::test
