#include "tauline/accumulators.hpp"

#include <gmock/gmock.h>

#include <boost/accumulators/statistics/mean.hpp>
#include <boost/accumulators/statistics/stats.hpp>
#include <boost/accumulators/statistics/weighted_mean.hpp>

#include "support/data.hpp"

namespace tauline::test {
namespace {

namespace acc = boost::accumulators;
using Features =
    acc::stats<acc::tag::mean, tag::quantile_sketch, tag::quantile_regressor, tag::least_squares>;

TEST(Accumulators, WorkBesideBoostsOwnStatistics) {
  Dice dice;
  const Data data = linear(3000, 2, dice);
  const std::vector levels = {0.5, 0.99};
  acc::accumulator_set<double, Features> set(predictors = 2, taus = levels,
                                             regression_options = RegressionOptions{.ridge = 1});
  for (std::size_t i = 0; i < data.size(); ++i) set(data.y[i], acc::covariate1 = data.row(i));

  QuantileRegressor regressor(2, levels, {.ridge = 1});
  regressor.add(data.rows());
  LeastSquares least_squares(2, {.ridge = 1});
  least_squares.add(data.rows());
  EXPECT_EQ(extract::quantile_regressor(set), regressor);
  EXPECT_EQ(extract::least_squares(set), least_squares);
  EXPECT_NEAR(extract::quantile_sketch(set).mean().value(), acc::mean(set), 1e-12);
}

TEST(Accumulators, KeepABaseline) {
  Dice dice;
  const Data data = linear(500, 2, dice);
  acc::accumulator_set<double, acc::stats<tag::baseline>> set(predictors = 2);
  for (std::size_t i = 0; i < data.size(); ++i) set(data.y[i], acc::covariate1 = data.row(i));
  Baseline baseline(2);
  baseline.add(data.rows());
  EXPECT_EQ(extract::baseline(set), baseline);
}

TEST(Accumulators, TakeWeightsAndNeedNoPredictors) {
  acc::accumulator_set<double, Features, double> set;
  set(1, acc::weight = 1);
  set(5, acc::weight = 3);
  EXPECT_EQ(acc::mean(set), 4);
  EXPECT_EQ(extract::quantile_sketch(set).quantile(0.5).value().value, 5);
  EXPECT_DOUBLE_EQ(extract::least_squares(set).fit().value().coefficients[0], 4);
}

}  // namespace
}  // namespace tauline::test
