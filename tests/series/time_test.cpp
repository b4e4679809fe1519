#include <fmt/format.h>

#include <map>

#include "support/engine.hpp"

namespace tauline::test {
namespace {

using namespace std::chrono_literals;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

constexpr std::int64_t kStart = 1'704'067'200;

Model windowed() { return {.y = "y", .taus = {0.5}, .time = "t", .window = 60s}; }

std::string timed(const std::vector<std::pair<std::int64_t, double>>& records) {
  return lines("t,y", records.size(), [&](std::size_t i) {
    return fmt::format("{},{}", kStart + records[i].first, records[i].second);
  });
}

std::vector<std::uint64_t> counts_of(const auto& windows) {
  std::vector<std::uint64_t> counts;
  counts.reserve(static_cast<std::size_t>(windows.size()));
  for (const v1::Series& series : windows) counts.push_back(series.count());
  return counts;
}

TEST(Windows, FollowEventTimeAndTakeLateRecordsWithinTheAllowance) {
  Engine engine(windowed());
  const auto windows =
      windows_of(engine, timed({{0, 1}, {10, 2}, {20, 3}, {60, 10}, {70, 20}, {80, 30}, {5, 2}}));
  ASSERT_THAT(counts_of(windows), ElementsAre(4, 3));
  EXPECT_EQ(windows[0].quantiles(0).value(), 2);
  EXPECT_EQ(windows[1].quantiles(0).value(), 20);
  EXPECT_EQ(windows[1].window().start().seconds(), kStart + 60);
}

TEST(Windows, CountRecordsPastTheAllowanceAsLate) {
  Model model = windowed();
  model.lateness = 5s;
  Engine engine(model);
  const auto windows = windows_of(
      engine, lines("t,y", 103, [](std::size_t i) {
        return fmt::format("{},1", kStart + static_cast<std::int64_t>(i == 62 || i == 102 ? 3 : i));
      }));
  EXPECT_THAT(counts_of(windows), ElementsAre(61, 41));
  EXPECT_EQ(engine.snapshot().rejected_by_reason().at("late"), 1);
}

/// One request a second, stamped at its start and written at its end.
std::string proxy_log(std::int64_t seconds,
                      const std::function<std::int64_t(std::int64_t)>& duration) {
  std::vector<std::pair<std::int64_t, double>> records;
  records.reserve(static_cast<std::size_t>(seconds));
  for (std::int64_t t = 0; t < seconds; ++t) records.emplace_back(t, duration(t));
  std::ranges::stable_sort(records, {}, [](const auto& record) {
    return static_cast<double>(record.first) + record.second;
  });
  return timed(records);
}

TEST(Windows, WidenTheDefaultAllowanceAndLoseNoSlowRequest) {
  Engine engine(windowed());
  const auto windows =
      windows_of(engine, proxy_log(6000, [](std::int64_t t) { return t % 50 == 0 ? 300 : 0; }));
  EXPECT_EQ(engine.snapshot().rejected(), 0);
  std::map<std::int64_t, v1::Series> last;
  for (const v1::Series& window : windows) last[window.window().start().seconds()] = window;
  EXPECT_EQ(last.size(), 100);
  for (const auto& [start, window] : last) EXPECT_TRUE(window.count() == 60 && window.max() == 300);
  // Only those that closed before the first slow request are reported twice.
  EXPECT_LE(windows.size(), 105);
}

TEST(Windows, FollowLatenessThatGrowsToHours) {
  Engine engine(windowed());
  feed(engine, proxy_log(20'000, [](std::int64_t t) { return t % 20 == 0 ? t / 2 : 0; }));
  EXPECT_EQ(engine.snapshot().rejected(), 0);
}

TEST(Windows, ClosePromptlyAgainLongAfterTheLastSlowRequest) {
  const auto minutes_behind = [](std::int64_t seconds) {
    Engine engine(windowed());
    feed(engine, proxy_log(seconds, [](std::int64_t t) { return t == 100 ? 400 : 0; }));
    return (kStart + seconds - engine.snapshot().series(0).window().end().seconds()) / 60;
  };
  EXPECT_GE(minutes_behind(1800), 7);
  EXPECT_EQ(minutes_behind(18'000), 2);
}

TEST(Windows, NeverReportAPartOfAWindowWhosePanesAreGone) {
  Engine engine(windowed());
  const auto windows =
      windows_of(engine, proxy_log(3600, [](std::int64_t t) { return t == 30 ? 3000 : 0; }));
  EXPECT_EQ(engine.snapshot().rejected_by_reason().at("late"), 1);
  for (const v1::Series& window : windows) EXPECT_GE(window.count(), 59);
}

TEST(Forecasts, AreOutsideOnlyInTheTailsThatTheLevelsBound) {
  Dice dice;
  const std::string text =
      lines("y", 20'000, [&](std::size_t) { return fmt::to_string(dice.normal()); });
  const std::vector<std::tuple<std::vector<double>, double, double>> shares = {
      {{0.5, 0.99}, 0, 0.01}, {{0.9, 0.99}, 0, 0.01}, {{0.1, 0.5}, 0.1, 0},
      {{0.05, 0.2}, 0.05, 0}, {{0.5}, 0, 0.5},        {{0.1, 0.9}, 0.1, 0.1}};
  for (const auto& [taus, below, above] : shares) {
    const v1::Exceedances found =
        snapshot_of({.y = "y", .taus = taus}, text).series(0).exceedances();
    EXPECT_NEAR(static_cast<double>(found.below()) / 20'000, below, below / 4) << taus[0];
    EXPECT_NEAR(static_cast<double>(found.above()) / 20'000, above, above / 4) << taus[0];
  }
}

TEST(Windows, ReportIdleOnesAsEmpty) {
  Engine engine(windowed());
  const auto windows = windows_of(engine, timed({{0, 1}, {185, 2}}));
  ASSERT_THAT(counts_of(windows), ElementsAre(1, 0, 0, 1));
  EXPECT_TRUE(windows[1].quantiles().empty() && !windows[1].has_mean());
  engine.idle_until((kStart + 600) * 1'000'000'000);
  EXPECT_THAT(counts_of(engine.snapshot().series()), ElementsAre(0, 0));
}

TEST(Windows, SurviveAFarFutureTimestampAnywhere) {
  for (const std::size_t stray : {0U, 1U, 100U, 179U}) {
    std::vector<std::pair<std::int64_t, double>> records;
    records.reserve(181);
    for (std::int64_t t = 0; t < 180; ++t) records.emplace_back(t, 1);
    records.emplace(records.begin() + static_cast<std::ptrdiff_t>(stray), 2'000'000'000, 1);
    Engine engine(windowed());
    EXPECT_THAT(counts_of(windows_of(engine, timed(records))), ElementsAre(60, 60, 60, 1)) << stray;
  }
}

TEST(Windows, FollowARealJumpWithoutMillionsOfEmptyOnes) {
  Engine engine(windowed());
  const auto windows =
      windows_of(engine, lines("t,y", 40, [](std::size_t i) {
                   return fmt::format("{},1", (i < 20 ? 0 : kStart) + static_cast<std::int64_t>(i));
                 }));
  // The empty one was still open to late records.
  EXPECT_THAT(counts_of(windows), ElementsAre(20, 0, 20));
}

TEST(Windows, SlideAndEqualAFitToTheirOwnRecords) {
  Dice dice;
  std::vector<std::string> rows;
  rows.reserve(300);
  for (std::int64_t t = 0; t < 300; ++t)
    rows.push_back(fmt::format("{},{},{}", kStart + t, dice.normal(), dice.normal()));
  const auto text = [&rows](std::size_t first, std::size_t last) {
    return lines("t,y,x", last - first, [&](std::size_t i) { return rows[first + i]; });
  };
  Engine engine({.y = "y", .x = {"x"}, .time = "t", .window = 60s, .every = 20s});
  const auto windows = windows_of(engine, text(0, 300));
  ASSERT_EQ(windows.size(), 15);
  for (std::size_t w = 0; w < windows.size(); ++w) {
    const std::size_t end = 20 * (w + 1);
    const v1::Series alone =
        snapshot_of({.y = "y", .x = {"x"}}, text(end - std::min<std::size_t>(end, 60), end),
                    {.exact = true})
            .series(0);
    EXPECT_EQ(windows[w].quantiles(2).value(), alone.quantiles(2).value());
    EXPECT_THAT(windows[w].least_squares().coefficients(),
                Pointwise(DoubleNear(1e-12), alone.least_squares().coefficients()));
    EXPECT_THAT(windows[w].quantile_regressions(2).coefficients(),
                Pointwise(DoubleNear(1e-12), alone.quantile_regressions(2).coefficients()));
  }
}

TEST(Windows, LeaveQuantileForecastsAlone) {
  Dice dice;
  const std::string text =
      lines("t,y", 500, [&](std::size_t i) { return fmt::format("{},{}", i, dice.normal()); });
  Engine plain({.y = "y", .taus = {0.5}}, {.forecasts = true});
  Engine engine(windowed(), {.forecasts = true});
  const Result result = feed(engine, text);
  EXPECT_EQ(result.forecasts, feed(plain, text).forecasts);
  EXPECT_EQ(std::ranges::count(result.means, 0), 1);
}

TEST(Windows, LoseNothingWhenAFileIsSortedByKey) {
  Model model = windowed();
  model.by = {"key"};
  const auto final_windows = [&model](bool by_key) {
    Engine engine(model);
    std::map<std::pair<std::string, std::int64_t>, std::string> last;
    for (v1::Series series : windows_of(engine, lines("t,y,key", 1800, [by_key](std::size_t i) {
                                          const std::size_t t = by_key ? i % 600 : i / 3;
                                          return fmt::format("{},{},{}", t, t % 7,
                                                             by_key ? i / 600 : i % 3);
                                        }))) {
      series.mutable_window()->clear_closed();
      last[{series.key().at("key"), series.window().end().seconds()}] = report::to_json(series);
    }
    return last;
  };
  EXPECT_EQ(final_windows(true).size(), 30);
  EXPECT_EQ(final_windows(true), final_windows(false));
}

TEST(HalfLife, EqualsExponentialWeights) {
  Dice dice;
  constexpr std::size_t kSize = 1000;
  const std::string text = lines("t,y,x,w", kSize, [&](std::size_t i) {
    const double x = dice.normal();
    return fmt::format("{},{},{},{}", 2 * i, (x * static_cast<double>(i) / 100) + dice.normal(), x,
                       std::exp2(-static_cast<double>(kSize - 1 - i) / 25));
  });
  const v1::Series weighted =
      snapshot_of({.y = "y", .x = {"x"}, .weight = "w"}, text, {.exact = true}).series(0);
  for (const Model& model : {Model{.y = "y", .x = {"x"}, .half_life_records = 25},
                             Model{.y = "y", .x = {"x"}, .time = "t", .half_life = 50s}}) {
    const v1::Series series = snapshot_of(model, text).series(0);
    EXPECT_EQ(series.quantiles(1).value(), weighted.quantiles(1).value());
    EXPECT_NEAR(series.mean(), weighted.mean(), 1e-10);
    EXPECT_THAT(series.least_squares().standard_errors(),
                Pointwise(DoubleNear(1e-10), weighted.least_squares().standard_errors()));
    EXPECT_THAT(series.quantile_regressions(1).coefficients(),
                Pointwise(DoubleNear(1e-10), weighted.quantile_regressions(1).coefficients()));
  }
}

TEST(HalfLife, DoesNotWindUp) {
  const Model model{.y = "y",
                    .x = {"x"},
                    .regression = {.intercept = false},
                    .half_life_records = std::log(0.5) / std::log(0.99)};
  const v1::Snapshot snapshot = snapshot_of(model, lines("x,y", 100'100, [](std::size_t i) {
                                              const std::size_t x = i < 100'000 ? 0 : i - 99'999;
                                              return fmt::format("{},{}", x, 2 * x);
                                            }));
  EXPECT_NEAR(snapshot.series(0).least_squares().coefficients(0), 2, 1e-12);
  EXPECT_NEAR(snapshot.series(0).quantile_regressions(1).coefficients(0), 2, 1e-12);
  EXPECT_THAT(report::to_json(snapshot), testing::Not(testing::ContainsRegex("nan|inf")));
}

TEST(HalfLife, ForgetsOverARealGapButNotForAStrayTime) {
  const Model model{.y = "y", .time = "t", .half_life = 100s};
  const auto mean = [&model](const std::string& text) {
    return snapshot_of(model, text).series(0).mean();
  };
  EXPECT_NEAR(mean(timed({{0, 0}, {0, 0}, {1000, 1}})), 1 / (1 + (2.0 / 1024)), 1e-12);
  EXPECT_NEAR(mean(timed({{0, 0}, {0, 0}, {2'000'000'000, 1}, {0, 0}})), 0.25, 1e-12);
  EXPECT_NEAR(mean(timed({{2'000'000'000, 1}, {0, 0}, {0, 0}, {0, 0}})), 0.25, 1e-12);
}

TEST(Keys, PastTheLimitAreCounted) {
  const v1::Snapshot snapshot =
      snapshot_of({.y = "y", .by = {"key"}, .max_keys = 10},
                  lines("y,key", 200, [](std::size_t i) { return fmt::format("1,{}", i % 100); }));
  EXPECT_EQ(snapshot.series_size(), 10);
  EXPECT_EQ(snapshot.accepted(), 20);
  EXPECT_EQ(snapshot.rejected_by_reason().at("too_many_keys"), 180);
}

TEST(Keys, ExpireWhenIdleAndMakeRoom) {
  const v1::Snapshot snapshot = snapshot_of(
      {.y = "y", .by = {"key"}, .time = "t", .expire = 150s, .max_keys = 4},
      lines("t,y,key", 1000, [](std::size_t i) { return fmt::format("{},1,{}", i, i / 100); }));
  EXPECT_EQ(snapshot.rejected(), 0);
  EXPECT_EQ(snapshot.series_size(), 2);
  EXPECT_EQ(snapshot.expired_keys(), 8);
}

TEST(Keys, SortByTheirValuesInTurn) {
  std::vector<std::string> order;
  const v1::Snapshot snapshot =
      snapshot_of({.y = "y", .by = {"b", "a"}}, "y,a,b\n1,1,xy\n1,z,x\n1,2,x\n");
  for (const v1::Series& series : snapshot.series()) order.push_back(series.key().at("a"));
  EXPECT_THAT(order, ElementsAre("2", "z", "1"));
}

}  // namespace
}  // namespace tauline::test
