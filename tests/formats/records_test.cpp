// Records of JSON, line protocol and StatsD, however their bytes were cut into reads.
#include <fmt/format.h>

#include "formats/limits.hpp"
#include "support/engine.hpp"

namespace tauline::test {
namespace {

struct Records {
  std::string data;      ///< Of all frames.
  std::string contents;  ///< "LINE:KEY=VALUE" for a row and "LINE!" for a rejection.
  std::size_t most_waiting = 0;
};

Records records_of(std::string_view text, std::size_t step, v1::Dialect::Format format) {
  const std::vector<Input> inputs = {
      {"k", Input::Kind::kText},
      {format == v1::Dialect::STATSD ? "value" : "v", Input::Kind::kNumber}};
  v1::Dialect dialect;
  dialect.set_format(format);
  formats::Splitter splitter(column_names(inputs), dialect);
  Records records;
  std::multimap<std::uint64_t, std::string> found;
  for (std::size_t at = 0; at < text.size() + step; at += step) {
    at < text.size() ? splitter.push(text.substr(at, step)) : splitter.close();
    while (const auto frame = splitter.next()) {
      records.data += frame->text().data();
      const Batch batch = formats::decode(*frame, inputs);
      for (std::size_t i = 0; i < batch.size(); ++i) {
        const bool weighted = i < batch.multiplicities.size() && batch.multiplicities[i] != 1;
        found.emplace(batch.lines[i],
                      fmt::format(":{}={}{}", batch.columns[0].text(i), batch.columns[1].numbers[i],
                                  weighted ? fmt::format("x{}", batch.multiplicities[i]) : ""));
      }
      for (const Rejection& rejection : batch.rejections) found.emplace(rejection.line, "!");
    }
    records.most_waiting = std::max(records.most_waiting, splitter.waiting());
  }
  for (const auto& [line, content] : found)
    records.contents += fmt::format("{}{}{}", records.contents.empty() ? "" : " ", line, content);
  return records;
}

/// A backquote stands for a double quote.
std::string read_every_way(std::string text,
                           v1::Dialect::Format format = v1::Dialect::FORMAT_UNSPECIFIED) {
  std::ranges::replace(text, '`', '"');
  const Records whole = records_of(text, text.size(), format);
  for (std::size_t step = 1; step < std::min<std::size_t>(text.size(), 40); ++step) {
    const Records cut = records_of(text, step, format);
    EXPECT_EQ(cut.data, whole.data) << step;
    EXPECT_EQ(cut.contents, whole.contents) << step;
  }
  // A file that has grown must give what it gave before, and then more.
  for (std::size_t size = text.find('{') + 1;
       size > 0 && size < std::min<std::size_t>(text.size(), 300); ++size)
    EXPECT_THAT(whole.data,
                testing::StartsWith(records_of(text.substr(0, size), size, format).data));
  return whole.contents;
}

TEST(Json, TakesArraysApartAndJoinsIndentedObjects) {
  EXPECT_EQ(read_every_way("[{`k`:`a`,`v`:1},{`k`:`}],\\``,`v`:2}]"), "1:a=1 2:}],\"=2");
  EXPECT_EQ(read_every_way("[\n  {\n    `k`: `a`,\n    `n`: [\n      {}\n    ],\n    `v`: 1\n  "
                           "},\n  {\n    `k`: `b`,\n    `v`: 2\n  }\n]\n"),
            "2:a=1 9:b=2");
  EXPECT_EQ(
      read_every_way(
          "{\r\n`k`: `a`,\r\n`n`:\r\n{},\r\n`v`: 1\r\n}\r\n{`k`:`b`,`v`:2}\r\n{`k`:`c`,`v`:3}\r\n"),
      "1:a=1 7:b=2 8:c=3");
  EXPECT_EQ(read_every_way(
                "[ {\n\t`k` : `a`, `v` : 1\n}, {\n\t`k` : `b`, `n` : [\n\t\t{ } ], `v` : 2\n} ]"),
            "1:a=1 3:b=2");
  EXPECT_EQ(read_every_way(
                "{`k`:`a`,`v`:1}{`k`:`b`,`v`:2}\n\n[{`k`:`c`,`v`:3}]\n[]\n\x1e{`k`:`d`,`v`:4}\n"),
            "1:a=1 2:b=2 3:c=3 5:d=4");
  EXPECT_EQ(read_every_way("[ ]\n"), "");
}

TEST(Json, LosesOnlyTheRecordThatIsBroken) {
  for (const std::string broken : {"{`k`:`b`,", "{`k`:`b", "{`k`:", "{`k`:[", "{`k`:{`a`:1}",
                                   "[INFO] up, {", "plain `text", "[1, 2]", "{k:1,v:2}"}) {
    EXPECT_EQ(read_every_way("{`k`:`a`,`v`:1}\n" + broken + "\n{`k`:`c`,`v`:3}\n"),
              "1:a=1 2! 3:c=3")
        << broken;
  }
  EXPECT_EQ(read_every_way("{\n  `k`: `a`,\n  `v`:\n{\n  `k`: `b`, `v`: 2\n}\n{\n  `k`"),
            "1! 4:b=2 7!");
  EXPECT_EQ(read_every_way("[{`k`:`a`,`v`:1},null,`x,y`,{`k`:`b`,`v`:2}]"), "1:a=1 2! 3! 4:b=2");
}

TEST(Json, StreamsOneHugeLine) {
  std::string text = "[";
  while (text.size() < 3 * formats::kMaxLineBytes)
    text += R"({"k":"a","v":1,"note":")" + std::string(200, 'x') + "\"},";
  text.back() = ']';
  const Records records = records_of(text, formats::kReadBytes, v1::Dialect::FORMAT_UNSPECIFIED);
  EXPECT_EQ(std::ranges::count(records.contents, '='), std::ranges::count(text, '{'));
  EXPECT_LE(records.most_waiting, formats::kMaxLineBytes);
  EXPECT_THAT(
      [] { snapshot_of({.y = "v"}, "[\n{\"v\":\"" + std::string(formats::kMaxLineBytes, 'x')); },
      throws("line 2: a record is longer than the limit"));
}

TEST(Json, LetsNoUnusedValueRejectARecord) {
  for (const std::string& odd : std::vector<std::string>{
           "340282366920938463463374607431768211455", "-1e999", "NaN", "[-Infinity, 007]",
           "undefined", "`\\ud83d`", "`\xff`", "`a\tb`", "`C:\\dir`", "{`\xe9`:1}",
           std::string(2000, '[') + std::string(2000, ']')}) {
    EXPECT_EQ(read_every_way("{`n`:" + odd + ",`k`:`\\u0061`,`v`:1.5}\n"), "1:a=1.5") << odd;
  }
  EXPECT_EQ(
      read_every_way("{`k`:340282366920938463463374607431768211455,`v`:100000000000000000000}"),
      "1:340282366920938463463374607431768211455=1e+20");
  Engine engine({.y = "v", .by = {"k"}});
  const Result result = feed(engine, "{\"k\":1,\"v\":NaN}\n{\"k\":\"\xff\",\"v\":1}\n");
  EXPECT_EQ(result.rejections.at(0).reason, Reason::kNotFinite);
  EXPECT_EQ(result.rejections.at(1).reason, Reason::kBadText);
}

std::string points_in(const std::string& text) {
  return read_every_way(text, v1::Dialect::LINE_PROTOCOL);
}

TEST(LineProtocol, KeepsLineBreaksInsideStrings) {
  EXPECT_EQ(
      points_in("m,k=a s=`x\nm,k=forged v=9\n`,v=1\nm,k=b v=2,s=`\\`\n\\\\` 5\nm v=3,k=`c\nd`"),
      "1:a=1 4:b=2 6:c\nd=3");
  EXPECT_EQ(points_in("m,k=a v=1,s=`GET / HTTP/1.1\r\nHost: x`\r\nm,k=b v=2\r\n"), "1:a=1 3:b=2");
  // These quotes open no string.
  EXPECT_EQ(points_in("# s=`\nm,k=`a v=1\nm`,k=b f`=0,v=2\nm,k=c v=3,s=``\n"),
            "2:\"a=1 3:b=2 4:c=3");
}

TEST(LineProtocol, LosesOnlyThePointWithAnOpenString) {
  EXPECT_EQ(
      points_in("m,k=a v=1,s=`open\nm,k=b v=2\nm,k=c v=3,s=`x`\nm,k=d v=4,s=`open\nm,k=e v=5\n"),
      "1! 2:b=2 3:c=3 4! 5:e=5");
}

TEST(LineProtocol, ReadsBackslashesOfClientsThatDoubleThemAndOfThoseThatDoNot) {
  const std::vector<std::pair<std::string, std::string>> tags = {
      {R"(C:\temp\new)", R"(C:\temp\new)"},
      {R"(C:\\temp)", R"(C:\temp)"},
      {R"(\\host\share)", R"(\\host\share)"},
      {R"(C:\\)", R"(C:\)"},
      {R"(a\\,b)", R"(a\,b)"},
      {R"(a\\\,b)", R"(a\,b)"},
      {R"(a\\ b)", R"(a\ b)"},
      {R"(a\ b\=c\,d)", "a b=c,d"}};
  for (const auto& [written, meant] : tags)
    EXPECT_EQ(points_in("m,k=" + written + " v=1\n"), "1:" + meant + "=1");
  EXPECT_EQ(points_in(R"(m v=1,k="\\a\b\"\\")"), R"(1:\a\b"\=1)");
}

TEST(LineProtocol, LetsNoNameHideAnother) {
  EXPECT_EQ(points_in("m,k=tag,v=7 k=`field`,v=1\nm,v=2 k=`field`\n"), "1:tag=1 2:field=2");
  v1::Text text;
  text.set_data("m,time=noon time=5 2\n");
  text.mutable_dialect()->set_time_format("h");
  const std::vector<Input> inputs = {{"time", Input::Kind::kTime}, {"time", Input::Kind::kNumber}};
  const Batch batch = formats::decode_line_protocol(text, inputs);
  EXPECT_EQ(batch.columns[0].times.at(0), 7'200'000'000'000);
  EXPECT_EQ(batch.columns[1].numbers.at(0), 5);
}

TEST(Statsd, ReadsSeveralValuesInALineAndTelegrafsTags) {
  const auto samples = [](const std::string& line) {
    return read_every_way(line, v1::Dialect::STATSD);
  };
  EXPECT_EQ(samples("t,k=a:320|ms:200|ms|@0.1:5|h"), "1:a=320 1:a=200x10 1:a=5");
  EXPECT_EQ(samples("t,j=b,k=a:1|c:200|ms:3|g"), "1:a=200");
  EXPECT_EQ(samples("t:1|ms:2:3|d|#k:a:b|c:83c0"), "1:a:b=1 1:a:b=2 1:a:b=3");
  EXPECT_EQ(samples("t:1|ms|#k:a:2|ms"), "1:a=1 1:a=2");
  EXPECT_EQ(samples("t,k=http://a/b:1.5|ms"), "1:http://a/b=1.5");
  EXPECT_EQ(samples("t,k=a:1|ms:2"), "1:a=1 1!");
}

}  // namespace
}  // namespace tauline::test
