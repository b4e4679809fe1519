#include <fmt/format.h>

#include <numbers>

#include "support/engine.hpp"

namespace tauline::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

/// The records have no noise, so every estimator must find these, streaming and exact alike.
void expect_terms(const std::vector<std::string>& x, const std::string& text,
                  const std::vector<std::string>& terms, const std::vector<double>& coefficients) {
  for (const bool exact : {false, true}) {
    const v1::Series series = snapshot_of({.y = "y", .x = x}, text, {.exact = exact}).series(0);
    EXPECT_THAT(series.terms(), testing::ElementsAreArray(terms));
    EXPECT_THAT(series.least_squares().coefficients(), Pointwise(DoubleNear(1e-8), coefficients));
    EXPECT_THAT(series.quantile_regressions(1).coefficients(),
                Pointwise(DoubleNear(1e-8), coefficients));
  }
}

TEST(Terms, TransformAndMultiply) {
  Dice dice;
  const std::string text = lines("y,a,b,c:d (ms)", 1000, [&](std::size_t) {
    const double a = 1 + dice.uniform();
    const double b = dice.normal();
    const double c = dice.normal();
    return fmt::format("{},{},{},{}", 1 + (2 * std::log(a)) + (3 * b * b) + (4 * a * b) + (5 * c),
                       a, b, c);
  });
  expect_terms({"log(a)", "b^2", "a:b", "`c:d (ms)`"}, text,
               {"(intercept)", "log(a)", "b^2", "a:b", "c:d (ms)"}, {1, 2, 3, 4, 5});
}

TEST(Terms, GiveALevelItsColumnWhenItFirstAppears) {
  Dice dice;
  const std::string text = lines("y,kind,a", 2000, [&](std::size_t i) {
    const std::size_t level = i == 0 ? 0 : dice.below(i < 1500 ? 2 : 3);
    const double a = dice.normal();
    const auto k = static_cast<double>(level);
    return fmt::format("{},{},{}", 1 + (10 * k) + ((2 + k) * a),
                       std::array{"get", "put", "post"}[level], a);
  });
  expect_terms({"kind", "a", "kind:a"}, text,
               {"(intercept)", "kind=put", "kind=post", "a", "kind=put:a", "kind=post:a"},
               {1, 10, 20, 2, 1, 2});
}

TEST(Terms, TakeNumbersAsCategoriesOnRequest) {
  expect_terms({"cat(code)"}, "y,code\n1,200\n5,404\n1,200\n", {"(intercept)", "code=404"}, {1, 4});
}

TEST(Terms, CycleWithTheClock) {
  const std::string text = lines("y,when", 500, [](std::size_t i) {
    const double turn = 2 * std::numbers::pi * static_cast<double>(i) / 24;
    return fmt::format("{},2024-01-{:02} {:02}:00:00",
                       1 + (2 * std::sin(turn)) + (3 * std::cos(2 * turn)), 1 + (i / 24), i % 24);
  });
  expect_terms({"cycle(when,24h,2)"}, text,
               {"(intercept)", "cycle(when,24h).sin1", "cycle(when,24h).cos1",
                "cycle(when,24h).sin2", "cycle(when,24h).cos2"},
               {1, 2, 0, 0, 3});
}

TEST(Terms, LagWithinAKey) {
  Dice dice;
  std::array<std::vector<double>, 2> past = {{{0, 0}, {0, 0}}};
  const std::string text = lines("y,a,key", 3000, [&](std::size_t) {
    const std::size_t key = dice.below(2);
    past[key].push_back(dice.normal());
    return fmt::format("{},{},{}", 1 + (2 * past[key].end()[-3]), past[key].back(), key);
  });
  const v1::Snapshot snapshot = snapshot_of({.y = "y", .x = {"lag(a,2)"}, .by = {"key"}}, text);
  EXPECT_EQ(snapshot.accepted(), 3000);
  for (const v1::Series& series : snapshot.series()) {
    EXPECT_THAT(series.least_squares().coefficients(), Pointwise(DoubleNear(1e-12), {1, 2}));
  }
}

TEST(Terms, DoNotTakeJunkInTheFirstRecordForACategory) {
  const Model model{.y = "y", .x = {"a"}};
  Engine trickled(model);
  feed(trickled, "y,a\n1,oops\n");
  feed(trickled, "y,a\n1,1\n3,2\n");
  EXPECT_EQ(json_of(trickled), report::to_json(snapshot_of(model, "y,a\n1,oops\n1,1\n3,2\n")));
  EXPECT_THAT(trickled.snapshot().series(0).terms(), ElementsAre("(intercept)", "a"));
  EXPECT_EQ(snapshot_of(model, "y,a\n1,45%\n3,50%\n").accepted(), 0);
}

TEST(Terms, RejectRecordsOutsideTheirDomain) {
  EXPECT_EQ(snapshot_of({.y = "y", .x = {"log(a)"}}, "y,a\n1,0\n1,-1\n1,2\n")
                .rejected_by_reason()
                .at("not_finite"),
            2);
  EXPECT_EQ(snapshot_of({.y = "y", .weight = "w"}, "y,w\n1,-1\n1,0\n1,2\n")
                .rejected_by_reason()
                .at("bad_weight"),
            1);
}

TEST(Terms, AreCheckedAtTheStart) {
  for (const char* term :
       {"log(a", "a^b", "lag(a)", "lag(a,0)", "cycle(t,soon)", "log(cat(a))", "a:", ""}) {
    EXPECT_THAT([term] { Engine({.y = "y", .x = {term}}); }, throws<std::invalid_argument>("--x"))
        << term;
  }
  EXPECT_THAT([] { Engine({.y = "y", .x = std::vector<std::string>(257, "a")}); },
              throws<std::invalid_argument>("limit of 256"));
}

}  // namespace
}  // namespace tauline::test
