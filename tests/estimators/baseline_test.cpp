#include "tauline/baseline.hpp"

#include <gmock/gmock.h>

#include <boost/math/distributions/normal.hpp>

#include "support/data.hpp"

namespace tauline::test {
namespace {

/// Latency at a load from 0 to 1, given a normal score.
double queue_latency(double load, double score) {
  return 20 / (1 - (0.9 * load)) * std::exp(0.3 * score);
}

Data queue_records(std::size_t size, Dice& dice) {
  Data data;
  while (data.size() < size) {
    const double load = dice.uniform();
    data.add({load}, queue_latency(load, dice.normal()));
  }
  return data;
}

Baseline baseline_of(const Data& data) {
  Baseline baseline(data.width());
  baseline.add(data.rows());
  return baseline;
}

void expect_queue(const Baseline& baseline, double tolerance) {
  const BaselineFit fit = baseline.fit().value();
  for (const double load : {0.1, 0.4, 0.7, 0.9}) {
    const std::vector<double> found = fit.predict({&load, 1});
    for (std::size_t l = 0; l < found.size(); ++l) {
      const double score = quantile(boost::math::normal(), baseline.sample().taus()[l]);
      EXPECT_NEAR(found[l] / queue_latency(load, score), 1, tolerance) << load << ' ' << l;
    }
  }
}

TEST(Baseline, FollowsACurve) {
  Dice dice;
  expect_queue(baseline_of(queue_records(5000, dice)), 0.06);
}

TEST(Baseline, MergesPartsThatSawDifferentLoads) {
  Dice dice;
  const Data data = queue_records(5000, dice);
  Baseline quiet(1);
  Baseline busy(1);
  for (std::size_t i = 0; i < data.size(); ++i)
    (data.x[i] < 0.5 ? quiet : busy).add(data.row(i), data.y[i]);
  quiet.merge(busy);
  expect_queue(quiet, 0.07);
  EXPECT_THROW(quiet.merge(Baseline(2)), std::invalid_argument);
}

TEST(Baseline, WithstandsWildRecords) {
  Dice dice;
  Data data = queue_records(5000, dice);
  for (std::size_t i = 0; i < data.size(); i += 250) data.y[i] = 1e12;
  data.x[77] = 1e9;
  expect_queue(baseline_of(data), 0.07);
}

TEST(Baseline, FindsAnInteraction) {
  Dice dice;
  Data data;
  while (data.size() < 3000) {
    const std::vector x = {dice.normal(), dice.normal()};
    data.add(x, (x[0] * x[1]) + (0.2 * dice.normal()));
  }
  const BaselineFit fit = baseline_of(data).fit().value();
  for (const double a : {-1.0, 1.0}) {
    for (const double b : {-1.0, 1.0}) EXPECT_NEAR(fit.predict(std::vector{a, b})[1], a * b, 0.15);
  }
}

TEST(Baseline, IsTheExactLineWhereALineDoesAsWell) {
  Dice dice;
  Data data;
  while (data.size() < 2000) {
    const double x = dice.normal();
    data.add({x}, 1 + (3 * x) + dice.normal());
  }
  const BaselineFit fit = baseline_of(data).fit().value();
  const auto exact = fit_quantiles(data.rows(), std::vector{0.5})[0].coefficients;
  EXPECT_TRUE(fit.linear());
  EXPECT_NEAR(fit.predict(std::vector{2.0})[1], exact[0] + (2 * exact[1]), 1e-9);
}

TEST(Baseline, FindsOfficeHoursAndWeekends) {
  constexpr double kHour = 3600;
  constexpr double kMonday = 4 * 24 * kHour;
  Dice dice;
  std::vector<double> times;
  std::vector<double> y;
  for (int quarter = 0; quarter < 4 * 7 * 96; ++quarter) {
    const int hour = quarter / 4 % 24;
    const bool open = quarter / 96 % 7 < 5 && hour >= 9 && hour < 17;
    times.push_back(kMonday + (quarter * kHour / 4));
    y.push_back((open ? 100 : 10) + dice.normal());
  }
  Baseline baseline(0, {0.5}, {}, Baseline::Times::kLocal);
  baseline.add(Rows::by_row({}, y), times);
  const BaselineFit fit = baseline.fit({.use_times = true}).value();
  const auto median = [&fit](int day, double hour) {
    return fit.predict({}, kMonday + (((day * 24) + hour) * kHour))[0];
  };
  EXPECT_NEAR(median(36, 8.6), 10, 3);
  EXPECT_NEAR(median(36, 9.3), 100, 10);
  EXPECT_NEAR(median(40, 12), 10, 3);
}

TEST(Baseline, KnowsWhereItHasNoData) {
  Dice dice;
  Data data;
  while (data.size() < 1000) {
    const double x = dice.uniform();
    data.add({x, x + (0.02 * dice.normal())}, x + dice.normal());
  }
  const BaselineFit fit = baseline_of(data).fit().value();
  EXPECT_FALSE(fit.extrapolates(std::vector{0.5, 0.5}));
  EXPECT_TRUE(fit.extrapolates(std::vector{1.5, 1.5}));
  EXPECT_TRUE(fit.extrapolates(std::vector{0.1, 0.9}));  // Each is usual, but not together.
  EXPECT_FALSE(Baseline(1).fit());
}

TEST(Baseline, IsFiniteAndInOrderOnAnyNumbers) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    Dice dice(seed);
    Data data = queue_records(1 + dice.below(400), dice);
    const double share = dice.uniform() * dice.uniform();
    for (std::size_t i = 0; i < data.size(); ++i) {
      if (dice.chance(share)) (dice.chance(0.5) ? data.x : data.y)[i] = dice.extreme();
    }
    const BaselineFit fit = baseline_of(data).fit().value();
    for (int question = 0; question < 20; ++question) {
      const std::vector<double> levels = fit.predict(std::vector{dice.extreme()});
      EXPECT_TRUE(std::ranges::is_sorted(levels)) << seed;
      EXPECT_TRUE(std::isfinite(levels.front()) && std::isfinite(levels.back())) << seed;
    }
  }
}

}  // namespace
}  // namespace tauline::test
