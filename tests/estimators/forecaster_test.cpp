#include "tauline/forecaster.hpp"

#include <gmock/gmock.h>

#include <functional>
#include <map>

#include "support/data.hpp"

namespace tauline::test {
namespace {

constexpr std::array kTaus = {0.1, 0.5, 0.9, 0.99};
constexpr std::array kNormalQuantiles = {-1.2815516, 0.0, 1.2815516, 2.3263479};
constexpr std::size_t kMedian = 1;

Forecaster forecaster_for(const Data& data) {
  return Forecaster(data.width(), {kTaus.begin(), kTaus.end()});
}

std::vector<double> forecasts_of(const Data& data) {
  std::vector<double> forecasts(data.size() * kTaus.size());
  forecaster_for(data).add(data.rows(), forecasts);
  return forecasts;
}

/// The mean distance of the median forecast from the line that linear() draws from.
double median_error(const Data& data, std::size_t first) {
  const std::vector<double> forecasts = forecasts_of(data);
  double sum = 0;
  for (std::size_t i = first; i < data.size(); ++i) {
    sum += std::abs(forecasts[(i * kTaus.size()) + kMedian] - 1 - (2 * data.row(i)[0]) -
                    (3 * data.row(i)[1]));
  }
  return sum / static_cast<double>(data.size() - first);
}

/// A simulated stream: y = centre + spread * noise, where only the noise cannot be foreseen.
struct Step {
  double i = 0;
  std::vector<double> x = {0, 0};
  double last_noise = 0;
  double memory = 0;
  double centre = 0;
  double spread = 1;
};
struct Stream {
  std::function<void(Step&, Dice&)> advance;
  double allowed;  // Times the loss of an oracle that knows centre and spread.
};

const std::map<std::string, Stream>& streams() {
  static const std::map<std::string, Stream> all = {
      {"steady", {[](Step& m, Dice&) { m.centre = m.x[0] - m.x[1]; }, 1.05}},
      {"strong_signal", {[](Step& m, Dice&) { m.centre = 1e5 * m.x[0]; }, 1.1}},
      {"drift",
       {[](Step& m, Dice& d) {
          m.memory += 0.02 * d.normal();
          m.centre = (m.memory * m.x[0]) + (m.i / 500);
        },
        1.15}},
      {"regimes",
       {[](Step& m, Dice&) { m.centre = (std::fmod(m.i, 8000) < 4000 ? 3 : -3) * (1 + m.x[0]); },
        1.35}},
      {"changing_variance",
       {[](Step& m, Dice&) { m.spread = std::exp(std::sin(m.i / 400)); }, 1.15}},
      {"spread_with_load",
       {[](Step& m, Dice& d) {
          m.x[0] = d.uniform();
          m.spread = 1 + (9 * m.x[0]);
          m.centre = 30 * m.x[0];
        },
        1.06}},
      {"autocorrelated",
       {[](Step& m, Dice&) {
          m.memory = 0.97 * (m.memory + m.last_noise);
          m.centre = m.memory + m.x[0];
        },
        1.1}},
      {"late_column",
       {[](Step& m, Dice&) {
          m.x[1] = m.i < 8000 ? 7 : m.x[1] + 7;
          m.centre = 4 * m.x[1];
        },
        1.2}},
      {"heavy_predictor",
       {[](Step& m, Dice&) {
          m.x[0] = std::exp(1.5 * m.x[0]);
          m.centre = 2 * m.x[0];
        },
        1.15}},
      {"unix_time",
       {[](Step& m, Dice&) {
          m.x[0] = 1.7e9 + (60 * m.i);
          m.centre = m.i / 10;
        },
        1.1}},
  };
  return all;
}

TEST(Forecaster, IsCalibratedAndNearAnOracleOnSimulatedStreams) {
  constexpr std::size_t kSize = 20'000;
  constexpr std::size_t kSkipped = kSize / 10;
  for (const auto& [name, stream] : streams()) {
    Dice dice(7);
    Data data;
    std::vector<Step> steps;
    for (Step step; data.size() < kSize; ++step.i) {
      step.x = {dice.normal(), dice.normal()};
      stream.advance(step, dice);
      step.last_noise = dice.normal();
      data.add(step.x, step.centre + (step.spread * step.last_noise));
      steps.push_back(step);
    }
    const std::vector<double> forecasts = forecasts_of(data);
    for (std::size_t l = 0; l < kTaus.size(); ++l) {
      double loss = 0;
      double oracle = 0;
      double covered = 0;
      for (std::size_t i = kSkipped; i < kSize; ++i) {
        const double forecast = forecasts[(i * kTaus.size()) + l];
        ASSERT_TRUE(l == 0 || forecast >= forecasts[(i * kTaus.size()) + l - 1]);
        loss += pinball_loss(data.y[i] - forecast, kTaus[l]);
        oracle +=
            steps[i].spread * pinball_loss(steps[i].last_noise - kNormalQuantiles[l], kTaus[l]);
        covered += data.y[i] <= forecast ? 1 : 0;
      }
      EXPECT_LE(loss / oracle, kTaus[l] > 0.95 ? 1.15 * stream.allowed : stream.allowed)
          << name << " " << kTaus[l];
      EXPECT_NEAR(covered / (kSize - kSkipped), kTaus[l], 0.005) << name;
    }
  }
}

TEST(Forecaster, FollowsTheMedianThroughHeavyTails) {
  Dice dice;
  Data data = linear(10'000, 2, dice);
  for (double& y : data.y) y += dice.student(1);
  EXPECT_LT(median_error(data, 1000), 0.25);
}

TEST(Forecaster, SettlesExactlyOnAValueThatMostRecordsShare) {
  Dice dice;
  Data data = linear(10'000, 2, dice);
  for (double& y : data.y) y = dice.chance(0.9) ? 0.1 : 1 + std::abs(y);
  const std::vector<double> forecasts = forecasts_of(data);
  for (std::size_t i = 9000; i < data.size(); ++i) ASSERT_EQ(forecasts[i * kTaus.size()], 0.1) << i;
}

TEST(Forecaster, KeepsTheSignOfYAndABoundThatCensorsIt) {
  Dice dice;
  Data data = linear(4000, 2, dice);
  for (double& y : data.y) y = std::min(std::exp(y), 100.0);
  const std::vector<double> forecasts = forecasts_of(data);
  EXPECT_GE(std::ranges::min(std::span(forecasts).subspan(kTaus.size())), 0);
  EXPECT_LE(std::ranges::max(std::span(forecasts).subspan(1000 * kTaus.size())), 100);
}

TEST(Forecaster, PassesARecurringExtremeAtNewPredictors) {
  Forecaster forecaster(1, {0.5});
  Dice dice;
  for (int i = 0; i < 2000; ++i) {
    const auto x = static_cast<double>(dice.below(10));
    forecaster.add({&x, 1}, 3 + (2 * x));
  }
  EXPECT_NEAR(forecaster.forecast(std::vector{12.0})[0], 27, 0.1);
}

TEST(Forecaster, FollowsACounterThatRisesInSteps) {
  Forecaster forecaster(0, {0.99});
  for (int i = 0; i < 2000; ++i) forecaster.add({}, std::floor(i / 10.0));
  EXPECT_GT(forecaster.forecast({})[0], 199);
}

TEST(Forecaster, UnlearnsAnIsolatedSpike) {
  for (const int length : {1, 10, 100}) {
    Dice dice;
    Forecaster forecaster(0, {0.999});
    for (int i = -2000; i < length + 80; ++i)
      forecaster.add({}, (100 + (5 * dice.normal())) * (i >= 0 && i < length ? 50 : 1));
    EXPECT_NEAR(forecaster.forecast({})[0], 115.5, 12) << length;
  }
}

TEST(Forecaster, LearnsARareCategoryFromItsFirstRecords) {
  for (const double off : {0.0, 1.0}) {
    Dice dice;
    Forecaster forecaster(2);
    for (int i = 1; i <= 3000; ++i) {
      const bool rare = i % 300 == 0;
      const std::vector x = {dice.normal(), rare ? 1 - off : off};
      const double y = (rare ? 2000 : 20) + (5 * x[0]) + dice.normal();
      forecaster.add(x, i == 600 ? 1e12 : y);
    }
    EXPECT_NEAR(forecaster.forecast(std::vector{1.0, 1 - off})[1], 2005, 2);
    EXPECT_NEAR(forecaster.forecast(std::vector{1.0, off})[1], 25, 1);
  }
}

TEST(Forecaster, HasNoForecastBeforeTheFirstRecord) {
  Forecaster forecaster(0, {0.5});
  EXPECT_TRUE(forecaster.forecast({}).empty());
  for (const double y : {1000, 10'000, 100'000}) forecaster.add({}, y);
  EXPECT_THAT(forecaster.forecast({}), testing::ElementsAre(10'000));
}

TEST(Forecaster, RefusesBadLevelsAndRecords) {
  for (const double tau : {0.0, 1.0, -0.1, std::nan("")})
    EXPECT_THROW(Forecaster(0, {tau}), std::invalid_argument);
  EXPECT_THAT([] { Forecaster(0, {95}); },
              testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("0.95")));
  EXPECT_THROW(Forecaster(2).add(std::vector{1.0}, 1), std::invalid_argument);
  EXPECT_THROW(Forecaster(0).add({}, HUGE_VAL), std::invalid_argument);
}

TEST(Forecaster, DoesNotDependOnUnits) {
  Dice dice;
  const Data data = linear(5000, 3, dice);
  const std::vector<double> plain = forecasts_of(data);
  for (const double unit : {1e-6, 1e6}) {
    Data scaled = data;
    for (double& y : scaled.y) y *= unit;
    for (std::size_t k = 0; k < scaled.x.size(); k += 3) scaled.x[k] = (scaled.x[k] + 1000) / -unit;
    const std::vector<double> forecasts = forecasts_of(scaled);
    for (std::size_t k = kTaus.size(); k < plain.size(); ++k)
      ASSERT_NEAR(forecasts[k] / unit, plain[k], 1e-6) << k;
  }
}

TEST(Forecaster, DoesNotDependOnBatchesOrLayout) {
  Dice dice;
  Data data = linear(8000, 11, dice);
  for (std::size_t i = 0; i < 3000; ++i) data.x[i * 11] = 0;
  // Outliers and weightless records end tiles early, and the jump restarts the learners.
  for (std::size_t i = 0; i < data.size(); ++i) {
    data.y[i] += (dice.chance(0.02) ? 1e3 : 0) + (i > 6000 ? 1e12 : 0);
    data.weights.push_back(i < 4000 ? 1 : static_cast<double>(dice.below(4)));
  }
  const std::vector<double> columns = data.columns();
  const std::vector<double> whole = forecasts_of(data);
  Forecaster forecaster = forecaster_for(data);
  in_pieces(data.size(), dice, [&](std::size_t first, std::size_t count) {
    const std::vector<double> asked = forecaster.forecast(data.row(first));
    std::vector<double> piece(count * kTaus.size());
    forecaster.add(Rows::by_column(columns, data.y, data.weights).slice(first, count), piece);
    if (first == 0) return;
    ASSERT_TRUE(
        std::ranges::equal(piece, std::span(whole).subspan(first * kTaus.size(), piece.size())));
    ASSERT_TRUE(std::ranges::equal(asked, std::span(piece).first(kTaus.size())));
  });
}

TEST(Forecaster, IgnoresATenthOfYAt1e12FromTheFirstRowOn) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    Dice dice(seed);
    Data data = linear(5000, 2, dice);
    for (std::size_t i = 0; i < data.size(); ++i) {
      if (i <= seed || dice.chance(0.1)) data.y[i] = 1e12;
    }
    // The outliers themselves move the median up by 0.14.
    EXPECT_LT(median_error(data, 500), 0.35) << seed;
  }
}

TEST(Forecaster, RecoversFromABurstOfOutliers) {
  for (const double noise : {0.0, 1e11}) {
    for (const std::size_t start : {0U, 2000U}) {
      Dice dice;
      Data data = linear(10'000, 2, dice);
      for (std::size_t i = start; i < start + 500; ++i) data.y[i] = 1e12 + (noise * dice.normal());
      EXPECT_LT(median_error(data, start + 1000), 0.3) << noise << " " << start;
    }
  }
}

TEST(Forecaster, TakesNoLastingHarmFromALeverageOutlier) {
  for (const std::size_t row : {0U, 20U, 2000U}) {
    for (const double value : {1e6, -1e12, 1e300}) {
      Dice dice;
      Data data = linear(4000, 2, dice);
      data.x[2 * row] = value;
      EXPECT_LT(median_error(data, 2001), 0.15) << row << " " << value;
    }
  }
}

TEST(Forecaster, FollowsTheWeights) {
  Dice dice;
  Forecaster forecaster(0, {0.5});
  for (int i = 0; i < 20'000; ++i) {
    const double y = dice.uniform();
    forecaster.add({}, y, y);
  }
  EXPECT_NEAR(forecaster.forecast({})[0], std::sqrt(0.5), 0.04);
}

TEST(Forecaster, IsFiniteAndInOrderForAnyFiniteInput) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const Data data = extreme(2 + dice.below(1500), 1 + dice.below(4), dice);
    const std::vector<double> forecasts = forecasts_of(data);
    for (std::size_t k = kTaus.size(); k < forecasts.size(); k += kTaus.size()) {
      const auto levels = std::span(forecasts).subspan(k, kTaus.size());
      ASSERT_TRUE(all_finite(levels) && std::ranges::is_sorted(levels)) << seed << " " << k;
    }
  }
}

}  // namespace
}  // namespace tauline::test
