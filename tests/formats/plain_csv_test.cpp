// The vector path for plain lines, against strtod and against the same lines read one at a time.
#include <fmt/format.h>

#include <bit>
#include <cstdlib>

#include "support/engine.hpp"

namespace tauline::test {
namespace {

std::vector<Input> inputs() {
  return {{"a", Input::Kind::kNumber}, {"key", Input::Kind::kText}, {"b", Input::Kind::kNumber}};
}

v1::Text text_of(std::string data, std::uint64_t first_line = 1) {
  v1::Text text;
  text.set_header("a,unused,key,b\n");
  text.set_data(std::move(data));
  text.set_first_line(first_line);
  text.mutable_dialect()->set_decimal(".");
  return text;
}

std::string digits(Dice& dice, std::size_t count) {
  std::string text;
  while (text.size() < count)
    text += static_cast<char>('0' + (dice.chance(0.2) ? 9 : dice.below(10)));
  return text;
}

std::string decimal(Dice& dice) {
  const std::size_t length = 1 + dice.below(19);
  const std::size_t whole = dice.below(length + 1);
  return (dice.chance(0.5) ? "-" : "") + digits(dice, whole) + (whole < length ? "." : "") +
         digits(dice, length - whole);
}

/// Every cell and line of a batch, spelled out.
std::string contents(const Batch& batch) {
  std::map<std::uint64_t, std::string> lines;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    lines[batch.lines[i]] = fmt::format("{} '{}' '{}' {} '{}'", batch.columns[0].numbers[i],
                                        batch.columns[0].text(i), batch.columns[1].text(i),
                                        batch.columns[2].numbers[i], batch.columns[2].text(i));
  }
  for (const Rejection& rejection : batch.rejections) lines[rejection.line] = rejection.message;
  std::string text;
  for (const auto& [line, content] : lines) text += fmt::format("{}: {}\n", line, content);
  return text;
}

TEST(PlainCsv, RoundsEveryDecimalAsStrtodDoes) {
  Dice dice;
  std::vector<std::string> cells;
  std::string data;
  for (int i = 0; i < 100'000; ++i) {
    cells.insert(cells.end(), {decimal(dice), decimal(dice)});
    data += fmt::format("{},-.,k,{}{}\n", cells.end()[-2], cells.back(), i % 3 == 0 ? "\r" : "");
  }
  const v1::Text text = text_of(data);
  const Batch batch = formats::decode_csv(text, inputs());
  ASSERT_EQ(2 * batch.size(), cells.size());
  for (std::size_t k = 0; k < cells.size(); ++k) {
    ASSERT_EQ(std::bit_cast<std::uint64_t>(batch.columns[2 * (k % 2)].numbers[k / 2]),
              std::bit_cast<std::uint64_t>(std::strtod(cells[k].c_str(), nullptr)))
        << cells[k];
  }
}

TEST(PlainCsv, ReadsOddLinesAmongPlainOnesAsItDoesAlone) {
  const std::vector<std::string> odd = {"",
                                        "-",
                                        ".",
                                        "-.",
                                        "5.",
                                        "1..2",
                                        "1.2.3",
                                        "--1",
                                        "1-1",
                                        "1e5",
                                        "+4",
                                        " 7 ",
                                        "NA",
                                        "1:",
                                        "/1",
                                        "12345678.1234.6",
                                        "\"3.5\"",
                                        "\"\"",
                                        "\"a,b\"",
                                        R"("a""b")",
                                        " \"c\" ",
                                        "5\" x",
                                        "\"two\nlines\"",
                                        "\"3,4\n5,6,7,8\n9\"",
                                        "1,2",
                                        "\"a\"b",
                                        "\xff"};
  Dice dice;
  std::string data;
  std::string alone;
  for (std::uint64_t line = 1; line < 20'000;) {
    const auto cell = [&] {
      return dice.chance(0.08) ? odd[dice.below(odd.size())] : decimal(dice);
    };
    std::string record = fmt::format("{},{},{},{}{}\n", cell(), cell(), cell(), cell(),
                                     dice.chance(0.2) ? "\r" : "");
    if (dice.chance(0.03))
      record = std::vector{"\n", ",,,\n", "a,unused,key,b\n", "1,2\n"}[dice.below(4)];
    // The first line of a frame never takes the vector path.
    const v1::Text text = text_of(record, line);
    alone += contents(formats::decode_csv(text, inputs()));
    data += record;
    line += static_cast<std::uint64_t>(std::ranges::count(record, '\n'));
  }
  const v1::Text text = text_of(data);
  EXPECT_TRUE(contents(formats::decode_csv(text, inputs())) == alone);
}

}  // namespace
}  // namespace tauline::test
