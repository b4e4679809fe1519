#include "formula/time_lag.hpp"

#include <fmt/format.h>

#include <map>

#include "support/engine.hpp"
#include "tauline/v1/snapshot.pb.h"

namespace tauline::test {
namespace {

TEST(TimeLag, GivesTheLastValueThatIsOldEnough) {
  // The records are irregular, and y is 3 + 2 times the last a that is at least 100 s old.
  Dice dice;
  std::map<std::size_t, double> values;
  std::size_t time = 1'704'067'200;
  const std::string text = lines("t,a,y", 2000, [&](std::size_t) {
    time += 1 + dice.below(60);
    const auto after = values.upper_bound(time - 100);
    const double y = after == values.begin() ? 1e6 : 3 + (2 * std::prev(after)->second);
    return fmt::format("{},{},{}", time, values[time] = dice.normal(), y);
  });
  const v1::Snapshot snapshot = snapshot_of({.y = "y", .x = {"lag(a,100s)"}, .time = "t"}, text);
  EXPECT_THAT(snapshot.series(0).least_squares().coefficients(),
              testing::ElementsAre(testing::DoubleNear(3, 1e-9), testing::DoubleNear(2, 1e-9)));
}

TEST(TimeLag, ThinsDenseRecordsAndSurvivesAStrayTime) {
  constexpr std::int64_t kLag = 10 * TimeLag::kSteps;
  TimeLag lag;
  for (std::int64_t time = 0; time < 5 * kLag; ++time) {
    if (time == 3 * kLag) lag.add(1000 * kLag, -1, Duration(kLag));
    lag.add(time, static_cast<double>(time), Duration(kLag));
    if (time < kLag) continue;
    ASSERT_NEAR(lag.at(time - kLag), static_cast<double>(time - kLag - 5), 5);
  }
  EXPECT_GT(lag.at(0), 3.5 * kLag);
}

TEST(TimeLag, DoesNotMixWithALagByRecords) {
  EXPECT_THAT([] { Engine({.y = "y", .x = {"lag(lag(a,1),1d)"}}); },
              throws<std::invalid_argument>("not both"));
}

}  // namespace
}  // namespace tauline::test
