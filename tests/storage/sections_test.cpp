#include <fmt/format.h>

#include "storage/blocks.hpp"
#include "storage/state_file.hpp"
#include "support/engine.hpp"
#include "tauline/v1/prediction.pb.h"

namespace tauline::test {
namespace {

void set_version(v1::Fields& fields, v1::Section::Kind kind, std::uint32_t version) {
  for (v1::Section& section : *fields.mutable_sections()) {
    if (section.kind() == kind) section.set_version(version);
    set_version(*section.mutable_fields(), kind, version);
  }
}

/// Saves and loads the engine, as if every section of one kind had been stored in this version.
Engine reloaded_with_version(const Engine& engine, v1::Section::Kind kind, std::uint32_t version) {
  storage::BlockReader reader(File::of(storage::state_to_bytes(engine, {}), "state"),
                              storage::kStateFile, 0);
  std::string bytes = storage::first_line(storage::kStateFile);
  v1::StateHeader header;
  reader.next();
  reader.parse(header);
  storage::append_block(header, 0, bytes);
  for (v1::Fields series; reader.next() == storage::BlockReader::Result::kBlock;) {
    reader.parse(series);
    set_version(series, kind, version);
    storage::append_block(series, reader.number() - 1, bytes);
  }
  return storage::state_from_bytes(bytes, "state", {}).engine;
}

/// y = 100 + slope * x + a standard normal.
Engine trained_on_a_line(const Model& model, double slope) {
  Engine engine(model);
  Dice dice(1);
  feed(engine, lines("x,y", 30'000, [&](std::size_t) {
         const auto x = static_cast<double>(dice.below(10));
         return fmt::format("{},{}", x, 100 + (slope * x) + dice.normal());
       }));
  return engine;
}

TEST(Sections, AForecasterOfAnOlderVersionStartsWarmAndTheRestStaysWhole) {
  for (const double slope : {3.0, 0.0}) {
    Model model{.y = "y"};
    if (slope != 0) model.x = {"x"};
    const Engine before = trained_on_a_line(model, slope);
    const Engine after = reloaded_with_version(before, v1::Section::FORECASTER, 0);
    EXPECT_EQ(json_of(after), json_of(before));

    v1::RecordBatch question;
    question.add_columns()->set_name("x");
    question.mutable_columns(0)->add_numbers(8);
    const v1::Prediction answer = after.predict(question, {.next = true}).predictions(0);
    ASSERT_EQ(answer.quantiles_size(), 3);
    EXPECT_NE(answer.quantiles(0).value(),
              before.predict(question, {.next = true}).predictions(0).quantiles(0).value());
    for (const int level : {0, 1, 2})
      EXPECT_NEAR(answer.quantiles(level).value(), 100 + (8 * slope) + (1.28 * (level - 1)), 0.4);
  }
}

TEST(Sections, OneFromALaterReleaseIsRefusedByName) {
  const Engine engine = trained_on_a_line({.y = "y", .x = {"x"}}, 1);
  const auto reload = [&] { reloaded_with_version(engine, v1::Section::QUANTILE_SKETCH, 99); };
  EXPECT_THAT(reload,
              throws("state: a later release wrote it: its QUANTILE_SKETCH has version 99"));
  EXPECT_THAT(reload, testing::Throws<InputError>(
                          testing::Property(&InputError::code, InputError::Code::kLaterVersion)));
}

}  // namespace
}  // namespace tauline::test
