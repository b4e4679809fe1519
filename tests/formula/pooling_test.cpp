#include <fmt/format.h>

#include <map>

#include "support/engine.hpp"

namespace tauline::test {
namespace {

std::map<std::string, double> mean_coefficients(const v1::Series& series) {
  std::map<std::string, double> found;
  for (int t = 0; t < series.terms_size(); ++t)
    found[series.terms(t)] = series.least_squares().coefficients(t);
  return found;
}

TEST(Pooling, GivesRareValuesOneTermAndAFrequentLatecomerItsOwn) {
  // The first 64 values have y = their number, the other rare ones 500, and "busy" 900.
  const std::string text = lines("y,a", 6000, [](std::size_t i) {
    if (i >= 1000 && i % 2 == 0) return std::string("900,busy");
    return fmt::format("{},k{}", i < 64 ? i : 500, i);
  });
  for (const bool exact : {false, true}) {
    const v1::Series series = snapshot_of({.y = "y", .x = {"a"}}, text, {.exact = exact}).series(0);
    EXPECT_EQ(series.count(), 6000);
    EXPECT_EQ(series.terms_size(), 66);
    const auto coefficients = mean_coefficients(series);
    EXPECT_NEAR(coefficients.at("a=k63"), 63, 1e-6);
    EXPECT_NEAR(coefficients.at("a=busy"), 900, 1e-6);
    EXPECT_NEAR(coefficients.at("a=(other)"), 500, 10);
  }
}

TEST(Pooling, TakesEveryRecordOfAWideInteractionHoweverItIsCut) {
  // The predictors reach their limit within 200 records.
  constexpr std::size_t kRecords = kSanitized ? 220 : 1500;
  Dice dice;
  const std::string text = lines("y,a,b", kRecords, [&](std::size_t) {
    return fmt::format("{},a{},b{}", dice.normal(), dice.below(60),
                       dice.below(dice.chance(0.5) ? 3 : 300));
  });
  const Model model{.y = "y", .x = {"a", "b", "a:b"}, .taus = {0.5}};
  Engine whole(model, {.forecasts = true});
  Engine pieces(model, {.forecasts = true});
  const std::vector<double> forecasts = feed(whole, text).forecasts;
  EXPECT_EQ(forecasts.size(), kRecords);
  EXPECT_GT(whole.snapshot().series(0).terms_size(), kMaxPredictors);
  EXPECT_TRUE(feed(pieces, text, &dice).forecasts == forecasts);
}

TEST(Pooling, LetsStatesWithDifferentValuesMerge) {
  Engine all({.y = "y", .x = {"a"}, .taus = {0.5}});
  for (std::size_t part = 0; part < 3; ++part) {
    Engine own(all.model());
    feed(own, lines("y,a", 70, [part](std::size_t i) {
           return fmt::format("{},k{}", i < 64 && part < 2 ? (100 * part) + i : 500,
                              (100 * part) + i);
         }));
    all.merge(own);
  }
  const v1::Series series = all.snapshot().series(0);
  EXPECT_EQ(series.count(), 210);
  EXPECT_NEAR(mean_coefficients(series).at("a=k100"), 100, 1e-6);
  EXPECT_NEAR(mean_coefficients(series).at("a=k150"), 150, 1e-6);
  EXPECT_LE(series.terms_size(), 130);
}

}  // namespace
}  // namespace tauline::test
