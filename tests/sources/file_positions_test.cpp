#include "sources/file_positions.hpp"

#include "support/engine.hpp"

namespace tauline::test {
namespace {

v1::Frame part_of_file(const std::string& data, std::uint64_t end, std::uint64_t generation = 1) {
  v1::Frame frame;
  frame.mutable_text()->set_data(data);
  frame.mutable_position()->set_file("f");
  frame.mutable_position()->set_generation(generation);
  frame.mutable_position()->set_end(end);
  return frame;
}

TEST(FilePositions, LetEachLineThroughOnceHoweverRunsAreCutAndRepeated) {
  const std::string file = lines("", 500, [](std::size_t i) { return std::to_string(i); });
  Dice dice;
  sources::FilePositions positions;
  std::string applied;
  while (applied.size() < file.size()) {
    const std::size_t start = file.rfind('\n', dice.below(applied.size() + 1));
    const std::size_t first = start < applied.size() ? start + 1 : 0;
    const std::size_t end = std::min(file.find('\n', first + dice.below(400)), file.size() - 1) + 1;
    v1::Frame frame = part_of_file(file.substr(first, end - first), end);
    positions.drop_applied(frame);
    positions.note(frame.position());
    applied += frame.text().data();
  }
  EXPECT_EQ(applied, file);
}

TEST(FilePositions, GoByLineEndsInAPartitionsShare) {
  sources::FilePositions positions;
  positions.note(part_of_file("", 50).position());
  v1::Frame frame = part_of_file("a\nb\nc\nd\n", 90);
  for (const unsigned step : {10U, 40U, 5U, 35U}) frame.mutable_position()->add_line_ends(step);
  EXPECT_TRUE(positions.drop_applied(frame));
  EXPECT_EQ(frame.text().data(), "c\nd\n");
  EXPECT_THAT(frame.position().line_ends(), testing::ElementsAre(55, 35));
}

TEST(FilePositions, DropNothingOfAnotherGeneration) {
  sources::FilePositions positions;
  positions.note(part_of_file("", 50).position());
  v1::Frame frame = part_of_file("a\n", 2, 7);
  EXPECT_FALSE(positions.drop_applied(frame));
  positions.note(frame.position());
  EXPECT_EQ(positions.find("f")->end(), 2);
}

}  // namespace
}  // namespace tauline::test
