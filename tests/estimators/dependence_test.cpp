#include "estimators/dependence.hpp"

#include <gmock/gmock.h>

#include <numbers>

#include "support/autoregression.hpp"
#include "tauline/least_squares.hpp"
#include "tauline/row_sample.hpp"

namespace tauline::test {
namespace {

/// y = 2 x + noise, where x and the noise each have this correlation from record to record.
Data correlated_line(std::size_t size, double correlation, Dice& dice) {
  Autoregression x(correlation, dice);
  Autoregression noise(correlation, dice);
  Data data;
  for (std::size_t i = 0; i < size; ++i) {
    const double value = x.next();
    data.add({value}, (2 * value) + noise.next());
  }
  return data;
}

/// The sum over all lags of `correlation_at` the correlation of two records that far apart.
double sum_over_lags(double correlation, auto correlation_at) {
  double sum = 1;
  for (int lag = 1; lag < 2000; ++lag) sum += 2 * correlation_at(std::pow(correlation, lag));
  return sum;
}

/// The correlation of the signs of two normal values (Sheppard).
double sign_correlation(double correlation) {
  return 2 * std::asin(correlation) / std::numbers::pi;
}

/// The geometric mean of standard errors from several streams, over the true one.
double error_over_truth(std::size_t size, double correlation, double variance, auto error_of) {
  constexpr int kRuns = kSanitized ? 8 : 24;
  Dice dice(5);
  double sum = 0;
  for (int run = 0; run < kRuns; ++run)
    sum += std::log(error_of(correlated_line(size, correlation, dice)));
  return std::exp(sum / kRuns) / std::sqrt(variance / static_cast<double>(size));
}

/// Feeds the rows to several estimators in turn, and merges those.
template <class Estimator>
Estimator merged_from(std::size_t parts, const Rows& rows, const Estimator& empty) {
  Estimator whole = empty;
  for (std::size_t k = 0; k < parts; ++k) {
    Estimator part = empty;
    part.add(rows.slice(k * (rows.size() / parts), rows.size() / parts));
    whole.merge(part);
  }
  return whole;
}

auto is_about_right() { return testing::AllOf(testing::Gt(0.88), testing::Lt(1.25)); }

TEST(Dependence, HasTheCriticalValuesOfTheTables) {
  using detail::simultaneous_critical_value;
  EXPECT_NEAR(simultaneous_critical_value(1, HUGE_VAL), 1.959964, 1e-6);
  EXPECT_NEAR(simultaneous_critical_value(1, 10), 2.228139, 0.003);
  EXPECT_NEAR(simultaneous_critical_value(500, 10), 6.211051, 0.04);
}

TEST(Dependence, GivesLeastSquaresTheErrorsOfTheory) {
  for (const double correlation : {0.0, 0.5, 0.9}) {
    const double variance = sum_over_lags(correlation, [](double r) { return r * r; });
    for (const std::size_t parts : {1U, 7U, 400U}) {
      const auto error_of = [parts](const Data& data) {
        return merged_from(parts, data.rows(), LeastSquares(1)).fit()->standard_errors[1];
      };
      EXPECT_THAT(error_over_truth(14'000, correlation, variance, error_of), is_about_right())
          << correlation << ' ' << parts;
    }
    const auto from_rows = [](const Data& data) {
      return merged_from(1, data.rows(), LeastSquares(1)).fit(data.rows())->standard_errors[1];
    };
    EXPECT_THAT(error_over_truth(1000, correlation, variance, from_rows), is_about_right());
  }
}

TEST(Dependence, GivesTheMedianSlopeTheErrorOfTheory) {
  for (const double correlation : {0.0, 0.5, 0.9}) {
    const double variance = std::numbers::pi / 2 * sum_over_lags(correlation, [](double r) {
                              return r * sign_correlation(r);
                            });
    const auto error_of = [](const Data& data) {
      return fit_quantiles(data.rows(), {0.5})[0].standard_errors[1];
    };
    EXPECT_THAT(error_over_truth(4000, correlation, variance, error_of), is_about_right())
        << correlation;
  }
}

TEST(Dependence, AddsToTheSamplingErrorOfAThinSample) {
  constexpr std::size_t kSize = 60'000;
  const double stream = sum_over_lags(0.98, sign_correlation);
  const double sampling = (kSize / 4600.0) - 1;
  const auto error_of = [](const Data& data) {
    return merged_from(3, data.rows(), RowSample(1, {0.5})).fit().levels[0].standard_errors[0];
  };
  EXPECT_THAT(error_over_truth(kSize, 0.98, std::numbers::pi / 2 * (stream + sampling), error_of),
              is_about_right());
}

TEST(Dependence, GivesTheSampleMedianTheErrorOfTheoryAtAnyOffsetAndDespiteOutliers) {
  for (const double correlation : {0.0, 0.9}) {
    const double variance = std::numbers::pi / 2 * sum_over_lags(correlation, sign_correlation);
    for (const auto& [parts, offset] : {std::pair(1U, 0.0), {7U, 1e9}, {100U, 3.0}}) {
      const auto error_of = [&](Data data) {
        for (std::size_t i = 0; i < data.size(); ++i)
          data.y[i] += offset - (2 * data.x[i]) + (i % 1000 == 9 ? 1e200 : 0);
        QuantileSketch sketch = QuantileSketch::unbounded();
        sketch.add(data.y);
        const LeastSquares stream = merged_from(parts, Rows::by_row({}, data.y), LeastSquares());
        return fit_intercepts(sketch, std::array{0.5}, stream.batches())[0].standard_errors[0];
      };
      EXPECT_THAT(error_over_truth(14'000, correlation, variance, error_of), is_about_right())
          << correlation << ' ' << parts;
    }
  }
}

TEST(Dependence, FollowsTheRecordsThatStillCountUnderForgetting) {
  Dice dice;
  LeastSquares robust(1);
  LeastSquares classical(1, {}, LeastSquares::Errors::kClassical);
  const auto widening_after = [&](double correlation) {
    for (int round = 0; round < 30; ++round) {
      const Data data = correlated_line(2000, correlation, dice);
      for (LeastSquares* estimator : {&robust, &classical}) {
        estimator->decay(0.7);
        estimator->add(data.rows());
      }
    }
    return robust.fit()->standard_errors[0] / classical.fit()->standard_errors[0];
  };
  EXPECT_NEAR(widening_after(0.9), std::sqrt(19), 1.3);
  EXPECT_LT(widening_after(0), 1.4);
}

TEST(Dependence, LeavesSmallSamplesTheClassicalErrors) {
  Dice dice;
  const Data data = correlated_line(256, 0.9, dice);
  const LeastSquares classical(1, {}, LeastSquares::Errors::kClassical);
  EXPECT_EQ(merged_from(1, data.rows(), LeastSquares(1)).fit(data.rows()),
            merged_from(1, data.rows(), classical).fit());
}

TEST(Dependence, DoesNotDependOnBatchesWithoutPredictors) {
  Dice dice;
  const std::vector<double> y = correlated_line(20'000, 0.9, dice).y;
  const Rows rows = Rows::by_row({}, y);
  LeastSquares whole;
  whole.add(rows);
  LeastSquares pieces;
  in_pieces(y.size(), dice,
            [&](std::size_t first, std::size_t count) { pieces.add(rows.slice(first, count)); });
  EXPECT_EQ(pieces, whole);
}

TEST(Dependence, IsFiniteForAnyFiniteInput) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Dice dice(seed);
    Data data = extreme(300 + dice.below(1000), 2, dice);
    if (seed % 2 == 0) data.x.clear();
    LeastSquares estimator = merged_from(2, data.rows(), LeastSquares(data.width()));
    estimator.decay(dice.uniform());
    ASSERT_TRUE(all_finite(estimator.fit()->standard_errors) &&
                all_finite(estimator.fit(data.rows())->standard_errors) &&
                std::isfinite(detail::quantile_dependence(estimator.batches(), 0.3).widening()))
        << seed;
  }
}

}  // namespace
}  // namespace tauline::test
