#include <fmt/format.h>

#include <numbers>

#include "series/series_forecaster.hpp"
#include "storage/state_file.hpp"
#include "support/engine.hpp"
#include "tauline/levels.hpp"

namespace tauline::test {
namespace {

using namespace std::chrono_literals;

/// Simulated records at regular times, and their forecasts.
struct Monitored {
  Monitored(std::size_t count, std::int64_t seconds,
            const std::function<double(std::size_t)>& value) {
    for (std::size_t i = 0; i < count; ++i) {
      times.push_back((1'704'067'200 + (static_cast<std::int64_t>(i) * seconds)) * std::nano::den);
      y.push_back(value(i));
    }
  }

  void forecast(Model model = {}) {
    model.y = "y";
    model.time = "t";
    const Plan plan(model);
    levels = plan.model.taus.size();
    forecasts.resize(y.size() * levels);
    std::vector<double> importances(y.size());
    SeriesForecaster(Forecaster(0, plan.model.taus))
        .add(plan, Rows::by_row({}, y), times, forecasts, importances);
  }
  [[nodiscard]] double at(std::size_t record, std::size_t level) const {
    return forecasts[(record * levels) + level];
  }

  std::vector<std::int64_t> times;
  std::vector<double> y;
  std::vector<double> forecasts;
  std::size_t levels = 0;
};

TEST(SeriesForecaster, ForeseesOfficeHoursOnWeekdaysOnly) {
  const auto level = [](std::size_t i) {
    const std::size_t hour = i / 6 % 24;
    return i / 144 % 7 < 5 && hour >= 9 && hour < 17 ? 200.0 : 100.0;
  };
  Dice dice;
  Monitored data(144UZ * 35, 600, [&](std::size_t i) { return level(i) + (3 * dice.normal()); });
  data.forecast();
  for (std::size_t i = 144UZ * 28; i < data.y.size(); ++i)
    ASSERT_NEAR(data.at(i, 1), level(i), 40) << i;
}

TEST(SeriesForecaster, KeepsAPercentageWithinItsBounds) {
  Dice dice;
  Monitored data(4000, 300, [&](std::size_t i) {
    return std::clamp(50 + (70 * std::sin(static_cast<double>(i) / 20)) + (9 * dice.normal()), 0.0,
                      100.0);
  });
  data.forecast({.taus = {0.01, 0.5, 0.99}});
  for (std::size_t i = 1; i < data.y.size(); ++i) {
    ASSERT_GE(data.at(i, 0), 0) << i;
    ASSERT_TRUE(i < 100 || data.at(i, 2) <= 100) << i;
  }
}

TEST(SeriesForecaster, EnclosesAValueThatHasSettled) {
  Dice dice;
  Monitored data(4000, 60,
                 [&](std::size_t i) { return i < 1500 ? 50 + (5 * dice.normal()) : 47.3; });
  data.forecast({.taus = {0.01, 0.5, 0.99}});
  for (std::size_t i = 1550; i < data.y.size(); ++i)
    ASSERT_TRUE(data.at(i, 0) <= 47.3 && data.at(i, 2) >= 47.3) << i;
}

TEST(SeriesForecaster, RecoversFromASpike) {
  for (const std::int64_t spacing : {1, 60, 300}) {
    for (const double factor : {3.0, 50.0, 1e9}) {
      Dice dice;
      Monitored data(4000, spacing, [&](std::size_t i) {
        return (100 + (5 * dice.normal())) * (i / 10 == 200 ? factor : 1);
      });
      data.forecast({.taus = {0.001, 0.5, 0.999}});
      std::size_t wide = 0;  // The true quantile is 115.
      for (std::size_t i = 2200; i < data.y.size(); ++i) wide += data.at(i, 2) > 130 ? 1 : 0;
      EXPECT_LT(wide, 90) << spacing << " " << factor;
    }
  }
}

TEST(SeriesForecaster, KeepsTheMedianWhenATenthOfYIsCorrupt) {
  Dice dice;
  Monitored data(4000, 300,
                 [&](std::size_t) { return dice.chance(0.1) ? 1e12 : 100 + dice.normal(); });
  data.forecast();
  std::size_t far = 0;
  for (std::size_t i = 500; i < data.y.size(); ++i)
    far += std::abs(data.at(i, 1) - 100) > 3 ? 1 : 0;
  EXPECT_LT(far, 10);
}

TEST(SeriesForecaster, DoesNotDependOnTheUnitOfY) {
  Dice dice;
  Monitored plain(2000, 900, [&](std::size_t i) {
    return std::exp(std::sin(static_cast<double>(i) * std::numbers::pi / 48) +
                    (0.3 * dice.normal()));
  });
  plain.forecast();
  for (const double unit : {1e-200, 1e6}) {
    Monitored scaled = plain;
    for (double& y : scaled.y) y *= unit;
    scaled.forecast();
    for (std::size_t k = plain.levels; k < plain.forecasts.size(); ++k)
      ASSERT_NEAR(scaled.forecasts[k] / unit, plain.forecasts[k], 1e-4) << k;
  }
}

TEST(SeriesForecaster, IsFiniteAndInOrderForAnyFiniteInput) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Dice dice(seed);
    const Data wild = extreme(30 + dice.below(900), 1, dice);
    Monitored data(wild.size(), 3600, [&wild](std::size_t i) { return wild.y[i]; });
    data.forecast({.taus = {0.001, 0.5, 0.9}, .horizon = seed % 2 == 0 ? 0h : 2h});
    for (std::size_t i = 2; i < data.y.size(); ++i) {
      const auto levels = std::span(data.forecasts).subspan(i * data.levels, data.levels);
      ASSERT_TRUE(all_finite(levels) && std::ranges::is_sorted(levels)) << seed << " " << i;
    }
  }
}

TEST(SeriesForecaster, UsesExtraPredictorsFromTheRecordWhereTheyBegin) {
  const Plan plan({.y = "y"});
  SeriesForecaster forecaster(Forecaster(0));
  Dice dice;
  std::array<double, 3> levels{};
  std::array<double, 1> importance{};
  std::vector<double> past_y;
  std::vector<double> past_hints;
  for (std::size_t i = 0; i < 3000; ++i) {
    if (i == 500) forecaster.restart_with_extra(Rows::by_row({}, past_y), past_hints);
    if (i == 1500) forecaster.widen();
    const std::vector<double> x(forecaster.predictors(), dice.normal());
    const std::vector<double> hint = {10 * dice.normal()};
    const std::vector<double> y = {hint[0] + (x.empty() ? 0 : 5 * x[0]) + dice.normal()};
    forecaster.add(plan, Rows::by_row(x, y), {}, levels, importance,
                   i < 500 ? std::span<const double>() : hint);
    past_y.push_back(y[0]);
    past_hints.push_back(hint[0]);
  }
  EXPECT_NEAR(forecaster.forecast(std::vector{1.0}, std::vector{8.0})[1], 13, 1);
}

/// A random walk, whose change over k records is normal with variance k.
Monitored random_walk(std::size_t count, std::int64_t seconds) {
  Dice dice;
  double y = 0;
  return {count, seconds, [&](std::size_t) { return y += dice.normal(); }};
}

TEST(Horizon, IsCalibratedAndAsWideAsTheTruth) {
  Monitored data = random_walk(12'000, 60);
  data.forecast({.horizon = 16min});
  double inside = 0;
  double width = 0;
  for (std::size_t i = 2000; i < data.y.size(); ++i) {
    inside += data.at(i, 0) <= data.y[i] && data.y[i] <= data.at(i, 2) ? 1 : 0;
    width += data.at(i, 2) - data.at(i, 0);
  }
  EXPECT_NEAR(inside / 10'000, 0.8, 0.02);
  EXPECT_NEAR(width / 10'000, 2 * 1.2816 * 4, 2);
}

TEST(Horizon, UsesNoRecordWithinIt) {
  for (const std::int64_t spacing : {1, 60}) {  // The first is more than the queue holds.
    const auto within = static_cast<std::size_t>(1800 / spacing);
    Monitored data = random_walk(3000 + (2 * within), spacing);
    Monitored changed = data;
    for (double& y : std::span(changed.y).subspan(3000)) y += 1000;
    data.forecast({.horizon = 30min});
    changed.forecast({.horizon = 30min});
    EXPECT_TRUE(std::isnan(data.at(within - 1, 1)));
    for (std::size_t i = 2500; i < 3000 + within; ++i)
      ASSERT_EQ(changed.at(i, 1), data.at(i, 1)) << i;
    EXPECT_NE(changed.forecasts.back(), data.forecasts.back());
  }
}

TEST(Horizon, HoldsABoundedNumberOfRecords) {
  HorizonQueue queue;
  for (std::int64_t time = 0; time < 100'000; ++time) queue.add({.time = time});
  EXPECT_THAT(queue.waiting().size(),
              testing::AllOf(testing::Gt(256), testing::Le(HorizonQueue::kCapacity)));
}

TEST(Horizon, RefusesALagOfYThatItWouldNotKnow) {
  for (const std::string term : {"lag(y,1)", "lag(y,5m)"}) {
    EXPECT_THAT([&] { Plan({.y = "y", .x = {term}, .time = "t", .horizon = 1h}); },
                throws<std::invalid_argument>("--horizon"));
  }
}

TEST(SeriesForecaster, DoesNotDependOnCutsOrSaves) {
  Dice dice;
  const auto record = [&dice](std::size_t i) {
    const std::size_t late = dice.chance(0.05) ? 700 : 0;
    const std::size_t kind = dice.chance(0.02) ? dice.below(1 + (i / 500)) : 0;
    const double y =
        std::exp(dice.normal()) + (i % 700 > 690 ? 500 : 0) + static_cast<double>(30 * kind);
    return fmt::format("{},k{},{},{}", 1'704'067'200 + (300 * i) - late, kind, dice.below(3), y);
  };
  const std::string first = lines("t,kind,w,y", 1395, record);
  const std::string second =
      lines("t,kind,w,y", 1500, [&](std::size_t i) { return record(i + 1395); });
  const std::vector<Model> models = {
      {.y = "y", .time = "t", .weight = "w", .time_zone = "Europe/Paris"},
      {.y = "y", .x = {"kind", "lag(y,1h)", "lag(w,2)"}, .time = "t"},
      {.y = "y", .x = {"kind", "lag(y,1d)"}, .time = "t", .horizon = 2h}};
  for (const Model& model : models) {
    Engine whole(model, {.forecasts = true});
    Engine cut(model);
    feed(whole, first);
    feed(cut, first, &dice);
    Engine resumed =
        storage::state_from_bytes(storage::state_to_bytes(cut, {}), "state", {.forecasts = true})
            .engine;
    EXPECT_EQ(feed(resumed, second, &dice).forecasts, feed(whole, second).forecasts);
    EXPECT_EQ(json_of(resumed), json_of(whole));
  }
}

}  // namespace
}  // namespace tauline::test
