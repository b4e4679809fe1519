#include "estimators/comparison/comparison.hpp"

#include <gmock/gmock.h>

#include <array>

#include "support/autoregression.hpp"

namespace tauline::test {
namespace {

using detail::Change;

Change change_between(const Data& before, const Data& after, double tau) {
  const auto whole = [](const Data& data) {
    RowSample sample(data.width(), {0.5}, {}, RowSample::Keep::kEverything);
    sample.add(data.rows());
    return sample;
  };
  return detail::compare_samples(whole(before), whole(after), std::array{tau}, 1).levels.at(0);
}

/// Latency that depends on load, size and method together. The busier side has more of each.
Data simulated_requests(std::size_t size, bool busier, double factor, Dice& dice) {
  const double more = busier ? 1 : 0;
  Autoregression noise(0.8, dice);
  Data data;
  for (std::size_t i = 0; i < size; ++i) {
    const double load = 0.4 + (0.2 * more) + (0.3 * std::sin(static_cast<double>(i) / 50));
    const double bytes = std::exp(dice.normal() + (0.7 * more));
    const double post = dice.chance(0.2 + (0.4 * more)) ? 1 : 0;
    const double ms = (20 * (1 + post) / (1 - load)) + (bytes * load * load * (100 - (90 * post)));
    data.add({load, bytes, post}, factor * ms * std::exp(0.3 * noise.next()));
  }
  return data;
}

TEST(Comparison, CoversTheTrueRatioWhenTheSidesDifferInEveryPredictor) {
  constexpr int kRuns = kSanitized ? 10 : 100;
  Dice dice;
  for (const auto& [before, after] : {std::pair(1500U, 1500U), {6000U, 700U}}) {
    int covered = 0;
    double log_ratios = 0;
    double log_widths = 0;
    for (int run = 0; run < kRuns; ++run) {
      const Data earlier = simulated_requests(before, false, 1, dice);
      const Change change =
          change_between(earlier, simulated_requests(after, true, 1.3, dice), 0.5);
      covered += change.interval.lower <= 1.3 && 1.3 <= change.interval.upper ? 1 : 0;
      log_ratios += std::log(change.estimate);
      log_widths += std::log(change.interval.upper / change.interval.lower);
    }
    EXPECT_LT(log_widths / kRuns, 0.4);
    EXPECT_GE(covered, (kRuns * 9 / 10) - 1);
    EXPECT_NEAR(log_ratios / kRuns, std::log(1.3), 0.2 / std::sqrt(kRuns));
  }
}

TEST(Comparison, FindsAChangeInTheTailAlone) {
  Dice dice;
  const Data before = simulated_requests(20'000, false, 1, dice);
  Data after = simulated_requests(20'000, true, 1, dice);
  for (double& y : after.y) y *= dice.chance(0.02) ? 10 : 1;
  EXPECT_NEAR(change_between(before, after, 0.5).estimate, 1, 0.05);
  // The 99th percentile becomes the median of the slow records.
  EXPECT_NEAR(change_between(before, after, 0.99).estimate, 10 / std::exp(0.3 * 2.326), 0.6);
}

TEST(Comparison, IsNotCertainOfATie) {
  Dice dice;
  int covered = 0;
  for (int run = 0; run < 40; ++run) {
    std::array<Data, 2> sides;
    for (Data& side : sides) {
      for (int i = 0; i < 500; ++i) side.add({dice.uniform()}, dice.chance(0.5) ? 2 : 3);
    }
    const Interval interval = change_between(sides[0], sides[1], 0.5).interval;
    covered += interval.lower < 1 && 1 < interval.upper ? 1 : 0;
  }
  EXPECT_GE(covered, 35);
}

TEST(Comparison, IsFiniteForAnyFiniteInput) {
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    Dice dice(seed);
    const Data before = extreme(1 + dice.below(500), 2, dice);
    const Change change = change_between(before, extreme(1 + dice.below(500), 2, dice), 0.7);
    ASSERT_TRUE(
        all_finite(std::array{change.estimate, change.interval.lower, change.interval.upper}))
        << seed;
  }
}

}  // namespace
}  // namespace tauline::test
