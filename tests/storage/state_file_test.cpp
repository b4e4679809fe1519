#include "tauline/state.hpp"

#include <fmt/format.h>

#include <deque>

#include "support/engine.hpp"
#include "tauline/v1/prediction.pb.h"

namespace tauline::test {
namespace {

using namespace std::chrono_literals;
using testing::DoubleNear;
using testing::Pointwise;

constexpr std::string_view kHeader = "t,key,kind,x,w,y\n";

/// Simulated, with some of everything: bad values, stray times, and levels that come late.
std::string messy_records(std::size_t count) {
  Dice dice;
  return lines("", count,
               [&](std::size_t i) {
                 const double x = dice.normal();
                 const std::size_t t =
                     dice.chance(0.001) ? 2'000'000'000
                                        : 1000 + (i / 10) - dice.below(dice.chance(0.01) ? 200 : 3);
                 return fmt::format("{},{},k{},{},{},{}", t, dice.below(dice.chance(0.9) ? 2 : 40),
                                    dice.below(1 + (i / 4000)), x, dice.below(4),
                                    dice.chance(0.01) ? "NA" : fmt::to_string(x + dice.student(3)));
               })
      .substr(1);
}

std::vector<Model> models() {
  const std::vector<std::string> terms = {"x", "kind", "lag(y,3)", "kind:x"};
  return {{.y = "y"},
          {.y = "y", .x = {"x"}, .by = {"key"}},
          {.y = "y", .x = terms, .by = {"key"}, .weight = "w", .regression = {.ridge = 1}},
          {.y = "y",
           .x = terms,
           .by = {"key"},
           .time = "t",
           .window = 120s,
           .every = 60s,
           .expire = 200s},
          {.y = "y", .x = terms, .by = {"key"}, .time = "t", .half_life = 10s},
          {.y = "y", .x = {"x"}, .time = "t", .window = 100s, .half_life_records = 30}};
}

std::string series_of(const Result& result) {
  std::string text;
  for (const v1::Snapshot& snapshot : result.closed) {
    for (const v1::Series& series : snapshot.series()) text += report::to_json(series);
  }
  return text;
}

TEST(Determinism, HoldsAcrossCutsThreadsAndForecasts) {
  const std::string text = std::string(kHeader) + messy_records(12'000);
  for (const Model& model : models()) {
    Engine whole(model, {.forecasts = true, .threads = 4});
    const Result expected = feed(whole, text);
    for (const bool forecasts : {false, true}) {
      Dice dice;
      Engine pieces(model, {.forecasts = forecasts});
      const Result found = feed(pieces, text, &dice);
      EXPECT_TRUE(json_of(pieces) == json_of(whole));
      EXPECT_TRUE(series_of(found) == series_of(expected));
      EXPECT_TRUE(!forecasts ||
                  (found.forecasts == expected.forecasts && found.means == expected.means));
    }
  }
}

/// All that the outcomes say, but for the counts that closed windows show.
std::string told(std::span<const Outcome> outcomes) {
  std::string text;
  for (const Outcome& outcome : outcomes) {
    const Forecasts& forecasts = outcome.forecasts;
    text += fmt::format("{} {} {} {}\n", outcome.accepted, fmt::join(forecasts.rows, ","),
                        fmt::join(forecasts.quantiles, ","), fmt::join(forecasts.means, ","));
    for (const Rejection& rejection : outcome.rejections)
      text += fmt::format("{} {}\n", rejection.line, rejection.message);
    for (const Moment& moment : outcome.closed_windows)
      text += series_of({.closed = {moment.snapshot()}});
  }
  return text;
}

TEST(Determinism, HoldsWhenBatchesAreTakenTogether) {
  const std::string text = std::string(kHeader) + messy_records(12'000);
  for (Model model : models()) {
    model.max_keys = 30;
    for (const bool forecasts : {false, true}) {
      Engine apart(model, {.forecasts = forecasts});
      Engine together(model, {.forecasts = forecasts, .threads = 4});
      formats::Splitter splitter(column_names(apart.inputs()), {});
      std::deque<v1::Frame> frames;
      std::deque<Batch> batches;
      std::vector<const Batch*> all;
      std::vector<Outcome> expected;
      Dice dice;
      in_pieces(text.size(), dice, [&](std::size_t first, std::size_t count) {
        splitter.push(text.substr(first, count));
        while (auto frame = splitter.next()) {
          all.push_back(&batches.emplace_back(
              formats::decode(frames.emplace_back(*std::move(frame)), apart.inputs())));
          expected.push_back(apart.add(*all.back()));
        }
      });
      std::vector<Outcome> found = together.add(std::span(all).first(all.size() / 2));
      std::ranges::move(together.add(std::span(all).subspan(found.size())),
                        std::back_inserter(found));
      EXPECT_TRUE(json_of(together) == json_of(apart));
      EXPECT_TRUE(told(found) == told(expected));
    }
  }
}

TEST(Determinism, HoldsForThousandsOfQuietKeysAndTheirPredictions) {
  Dice dice;
  const std::string text = lines("t,key,w,x,y", 60'000, [&](std::size_t i) {
    return fmt::format("{},{},{},{},{}", i, dice.below(1 + dice.below(2000)), dice.below(3),
                       dice.normal(), dice.normal());
  });
  const Model model = {.y = "y", .x = {"x"}, .by = {"key"}, .time = "t", .weight = "w"};
  // Keys whose forecasts nobody reads put off learning.
  Engine lazy(model, {.threads = 4});
  Engine eager(model, {.forecasts = true});
  feed(lazy, text);
  feed(eager, text);
  EXPECT_TRUE(json_of(lazy) == json_of(eager));
  v1::Frame frame;
  frame.mutable_text()->set_header("key,x\n");
  frame.mutable_text()->set_data("0,1\n900,1\n");
  const Batch questions = formats::decode(frame, lazy.prediction_inputs());
  for (const bool next : {false, true}) {
    const v1::Predictions answers = lazy.predict(questions, {.next = next});
    EXPECT_EQ(answers.predictions(1).quantiles_size(), 3);
    EXPECT_EQ(report::to_json(answers), report::to_json(eager.predict(questions, {.next = next})));
  }
}

TEST(Determinism, HoldsAcrossSnapshotsSavesAndResumes) {
  const std::string records = messy_records(12'000);
  const Folder folder;
  for (const Model& model : models()) {
    Engine whole(model, {.forecasts = true});
    const Result expected = feed(whole, std::string(kHeader) + records);
    Engine resumed(model, {.forecasts = true});
    std::vector<double> means;
    Dice dice;
    for (std::size_t start = 0, end = 0; start < records.size(); start = end) {
      end = records.find('\n', std::min(start + (dice.below(2 + (2 * start)) % 100'000),
                                        records.size() - 1)) +
            1;
      const Moment earlier = resumed.now();
      const std::string before = report::to_json(earlier.snapshot());
      std::ranges::copy(
          feed(resumed, std::string(kHeader) + records.substr(start, end - start)).means,
          std::back_inserter(means));
      ASSERT_TRUE(report::to_json(earlier.snapshot()) == before);
      save(resumed, folder.path() / "state");
      resumed = load(folder.path() / "state", {.forecasts = true});
    }
    EXPECT_TRUE(json_of(resumed) == json_of(whole));
    EXPECT_TRUE(means == expected.means);
  }
}

TEST(Merge, AlignsCategoriesThatCameInAnotherOrder) {
  Dice dice;
  const auto shard = [&dice](std::vector<const char*> kinds) {
    return lines("", 120, [&](std::size_t i) {
      const std::string kind = kinds[i % kinds.size()];
      const double x = dice.normal();
      const bool north = ((i / 3) + kinds.size()) % 2 == 0;
      return fmt::format("{},{},{},{}", (x * kind[0]) + (north ? kind[0] : 0) + dice.normal(), x,
                         kind, north ? "n" : "s");
    });
  };
  const std::string header = "y,x,kind,side";
  const std::string first = shard({"a", "b"});
  const std::string second = shard({"c", "b", "a"});
  const Model model{.y = "y", .x = {"x", "kind", "side", "kind:x", "kind:side"}, .taus = {0.37}};
  Engine merged(model);
  Engine other(model);
  feed(merged, header + first);
  feed(other, header + second);
  merged.merge(other);
  const v1::Series found = merged.snapshot().series(0);
  const v1::Series expected = snapshot_of(model, header + first + second).series(0);
  EXPECT_THAT(found.terms(), testing::ElementsAreArray(expected.terms()));
  EXPECT_THAT(found.least_squares().coefficients(),
              Pointwise(DoubleNear(1e-10), expected.least_squares().coefficients()));
  EXPECT_THAT(found.quantile_regressions(0).coefficients(),
              Pointwise(DoubleNear(1e-10), expected.quantile_regressions(0).coefficients()));
}

TEST(Merge, LeavesAStateThatGoesOnLearning) {
  const std::string text = std::string(kHeader) + messy_records(9000);
  for (const Model& model : models()) {
    Engine merged(model);
    Engine other(model);
    feed(merged, text.substr(0, text.find('\n', 3000)));
    feed(other, text);
    const std::uint64_t accepted = merged.snapshot().accepted() + other.snapshot().accepted();
    merged.merge(other);
    EXPECT_EQ(merged.snapshot().accepted(), accepted);
    feed(merged, text);
    EXPECT_GT(merged.snapshot().accepted(), accepted);
    EXPECT_THAT(json_of(merged), testing::Not(testing::ContainsRegex("nan|inf")));
  }
}

TEST(Merge, NamesHowTwoModelsDiffer) {
  Engine engine({.y = "y", .taus = {0.5}});
  EXPECT_THAT([&] { engine.merge(Engine({.y = "y", .taus = {0.9}})); },
              throws<std::invalid_argument>("one has --tau 0.5, the other --tau 0.9"));
}

}  // namespace
}  // namespace tauline::test
