#include "tauline/quantile_sketch.hpp"

#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <numeric>

#include "support/data.hpp"

namespace tauline::test {
namespace {

double value_at(const QuantileSketch& sketch, double tau) {
  return sketch.quantile(tau).value().value;
}

QuantileSketch sketch_of(const std::vector<double>& values) {
  QuantileSketch sketch;
  sketch.add(values);
  return sketch;
}

/// Checks every promise at a thousand levels, against the sorted values.
void expect_within_bounds(const QuantileSketch& sketch, std::vector<double> values) {
  std::ranges::sort(values);
  std::vector<double> taus(1001);
  for (std::size_t k = 0; k < taus.size(); ++k) taus[k] = static_cast<double>(k) / 1000;
  const std::vector<Quantile> found = sketch.quantiles(taus);
  const auto size = static_cast<double>(values.size());
  for (std::size_t k = 0; k < taus.size(); ++k) {
    const double truth = values[std::max<std::size_t>(((k * values.size()) + 999) / 1000, 1) - 1];
    const auto [value, lower, upper] = found[k];
    const auto [first, last] = std::ranges::equal_range(values, value);
    const double rank_error =
        std::max((static_cast<double>(first - values.begin()) / size) - taus[k],
                 taus[k] - (static_cast<double>(last - values.begin()) / size));
    ASSERT_TRUE(lower <= truth && truth <= upper && lower <= value && value <= upper) << taus[k];
    ASSERT_LE(upper - lower, (0.004 * std::abs(truth)) + 1e-308) << taus[k];
    ASSERT_LE(std::abs(value - truth), 0.004 * std::abs(truth)) << taus[k];
    ASSERT_LE(rank_error, 0.005) << taus[k];
    ASSERT_GE(value, k == 0 ? values.front() : found[k - 1].value);
  }
  EXPECT_EQ(sketch.min(), values.front());
  EXPECT_EQ(sketch.max(), values.back());
  EXPECT_EQ(found.back().value, values.back());
}

using Generator = std::function<double(Dice&, double)>;

const std::map<std::string, Generator>& value_streams() {
  static const std::map<std::string, Generator> all = {
      {"lognormal", [](Dice& d, double) { return std::exp(2 * d.normal()); }},
      {"cauchy", [](Dice& d, double) { return d.student(1); }},
      {"normal", [](Dice& d, double) { return 100 + (3 * d.normal()); }},
      {"zeros",
       [](Dice& d, double) { return d.chance(0.4) ? std::copysign(0.0, d.normal()) : d.normal(); }},
      {"ties",
       [](Dice& d, double) {
         return d.chance(0.5) ? 1000.25 : std::round(1000 * std::exp(d.normal()));
       }},
      {"rising", [](Dice&, double i) { return 1e9 + i; }},
      {"falling", [](Dice&, double i) { return -i; }},
      {"narrow", [](Dice& d, double) { return 1e9 + d.normal(); }},
      {"narrow_with_junk",
       [](Dice& d, double) {
         return d.chance(0.01) ? std::copysign(std::pow(10, (60 * d.uniform()) - 30), d.normal())
                               : 1e9 + d.normal();
       }},
      {"alternating",
       [](Dice& d, double i) {
         return std::fmod(i, 2) == 0 ? 1e9 + d.normal() : std::exp(d.normal());
       }},
  };
  return all;
}

std::vector<double> draw(const Generator& generator, std::size_t size) {
  Dice dice(size);
  std::vector<double> values(size);
  for (std::size_t i = 0; i < size; ++i) values[i] = generator(dice, static_cast<double>(i));
  return values;
}

TEST(QuantileSketch, HasNoAnswersWhileEmpty) {
  const QuantileSketch sketch;
  EXPECT_FALSE(sketch.quantile(0.5) || sketch.min() || sketch.max() || sketch.mean());
}

TEST(QuantileSketch, AnswersFromTheFirstFewValues) {
  const QuantileSketch sketch = sketch_of({3, 1, 2});
  EXPECT_EQ(sketch.quantile(0.5), (Quantile{2, 2, 2}));
  EXPECT_EQ(value_at(sketch, 0.99), 3);
  EXPECT_EQ(sketch.mean(), 2);
}

TEST(QuantileSketch, RoundsRanksAsOnPaper) {
  std::vector<double> values(100);
  std::ranges::iota(values, 1);
  for (int k = 1; k <= 100; ++k) EXPECT_EQ(value_at(sketch_of(values), k / 100.0), k);
  EXPECT_EQ(value_at(sketch_of({1, 2, 3, 4}), 0.5), 2);
}

TEST(QuantileSketch, RefusesWhatIsNotFiniteAndStaysAsItWas) {
  QuantileSketch sketch = sketch_of({1, 2, 3});
  const QuantileSketch before = sketch;
  EXPECT_THROW(sketch.add(std::nan("")), std::invalid_argument);
  EXPECT_THROW(sketch.add(std::vector{4.0, HUGE_VAL}), std::invalid_argument);
  EXPECT_THROW(sketch.add(1, -1), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(sketch.quantile(95)), std::invalid_argument);
  EXPECT_EQ(sketch, before);
}

TEST(QuantileSketch, IsExactOn1024DistinctValuesHoweverManyRecords) {
  std::vector<double> values =
      draw([](Dice& d, double) { return 1e9 + (static_cast<double>(d.below(1024)) / 7); }, 200'000);
  const QuantileSketch sketch = sketch_of(values);
  std::ranges::sort(values);
  for (std::size_t k = 1; k < 100; ++k) {
    const double truth = values[(k * 2000) - 1];
    EXPECT_EQ(sketch.quantile(static_cast<double>(k) / 100), (Quantile{truth, truth, truth}));
  }
}

TEST(QuantileSketch, KeepsValueAndRankErrorAtOnce) {
  for (const auto& [name, generator] : value_streams()) {
    for (const std::size_t size : {3000U, 7000U, 50'000U, kSanitized ? 600'000U : 1'000'000U}) {
      SCOPED_TRACE(name + " " + std::to_string(size));
      const std::vector<double> values = draw(generator, size);
      expect_within_bounds(sketch_of(values), values);
    }
  }
}

TEST(QuantileSketch, KeepsItsBoundsWhenMerged) {
  for (const auto& [name, generator] : value_streams()) {
    SCOPED_TRACE(name);
    const std::vector<double> values = draw(generator, 300'000);
    Dice dice;
    QuantileSketch merged;
    for (std::size_t first = 0, count = 0; first < values.size(); first += count) {
      count = std::min(values.size() - first, 1 + dice.below(dice.chance(0.8) ? 900 : 40'000));
      QuantileSketch shard;
      shard.add(std::span(values).subspan(first, count));
      merged.merge(shard);
    }
    expect_within_bounds(merged, values);
  }
}

TEST(QuantileSketch, CountsAWeightAsThatManyValues) {
  Dice dice;
  QuantileSketch sketch;
  std::vector<double> repeated;
  for (const double value : draw(value_streams().at("narrow_with_junk"), 50'000)) {
    const std::size_t weight = dice.below(5);
    sketch.add(value, static_cast<double>(weight));
    repeated.insert(repeated.end(), weight, value);
  }
  expect_within_bounds(sketch, repeated);
}

TEST(QuantileSketch, CountsPast32Bits) {
  QuantileSketch ones;
  ones.add(1, 3e9);
  QuantileSketch twos;
  twos.add(2, 1e9);
  twos.merge(twos);
  ones.merge(twos);
  EXPECT_EQ(ones.weight(), 5e9);
  EXPECT_EQ(value_at(ones, 0.5), 1);
  EXPECT_EQ(value_at(ones, 0.9), 2);
}

TEST(QuantileSketch, DoesNotDependOnBatchesOrQueries) {
  const std::vector<double> values = draw(value_streams().at("ties"), 100'000);
  Dice dice;
  QuantileSketch pieces;
  in_pieces(values.size(), dice, [&](std::size_t first, std::size_t count) {
    count == 1 ? pieces.add(values[first]) : pieces.add(std::span(values).subspan(first, count));
    static_cast<void>(pieces.quantile(0.5));
  });
  EXPECT_EQ(pieces, sketch_of(values));
}

TEST(QuantileSketch, StaysFiniteAtTheEndsOfTheRange) {
  const std::vector<double> values = draw([](Dice& d, double) { return d.extreme(); }, 20'000);
  const QuantileSketch sketch = sketch_of(values);
  EXPECT_TRUE(std::isfinite(sketch.mean().value()));
  for (const Quantile& found : sketch.quantiles(std::vector{0.0, 0.01, 0.3, 0.5, 0.7, 0.99, 1.0})) {
    EXPECT_TRUE(all_finite(std::vector{found.value, found.lower, found.upper}));
  }
}

}  // namespace
}  // namespace tauline::test
