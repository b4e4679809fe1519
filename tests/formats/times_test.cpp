// Expected values are from GNU date.
#include "formats/times.hpp"

#include <absl/time/time.h>

#include "support/engine.hpp"
#include "util/durations.hpp"

namespace tauline::test {
namespace {

constexpr std::int64_t kOneSecond = 1'000'000'000;
constexpr std::int64_t kMarch20 = 1'710'945'045;       // 2024-03-20T14:30:45Z
constexpr std::int64_t kMarch1 = 1'709'251'200;        // 2024
constexpr std::int64_t kClocksGoBack = 1'729'990'800;  // In Paris, 2024-10-27T01:00:00Z.

v1::Dialect time_dialect(const std::string& format, const std::string& zone = "") {
  v1::Dialect dialect;
  dialect.set_time_format(format);
  dialect.set_time_zone(zone);
  return dialect;
}

std::string time_in(std::string_view cell, const std::string& format = "",
                    const std::string& zone = "") {
  const std::int64_t time = formats::TimeReader(time_dialect(format, zone)).read(cell);
  return time == Batch::kNoTime ? "none" : format_time(time);
}

/// The seconds of the column t, which must be the same however the text is cut.
std::vector<std::int64_t> seconds_in(const std::string& text, const v1::Dialect& dialect,
                                     std::int64_t modified) {
  const std::vector<Input> inputs = {{"t", Input::Kind::kTime}};
  std::vector<std::int64_t> whole;
  for (const std::size_t step : {text.size(), std::size_t{7}, std::size_t{301}}) {
    formats::Splitter splitter({"y", "t"}, dialect);
    splitter.set_modified_time(modified * kOneSecond);
    std::vector<std::int64_t> seconds;
    for (std::size_t at = 0; at < text.size() + step; at += step) {
      at < text.size() ? splitter.push(text.substr(at, step)) : splitter.close();
      while (const auto frame = splitter.next()) {
        for (const std::int64_t time : formats::decode(*frame, inputs).columns[0].times)
          seconds.push_back(time / kOneSecond);
      }
    }
    if (step == text.size()) whole = seconds;
    EXPECT_EQ(seconds, whole) << step;
  }
  return whole;
}

std::vector<std::int64_t> steps_from(std::int64_t first, std::int64_t step, int count,
                                     int each = 1) {
  std::vector<std::int64_t> seconds;
  for (int i = 0; i < count; ++i)
    seconds.insert(seconds.end(), static_cast<std::size_t>(each), first + (i * step));
  return seconds;
}

std::string log_of(const std::vector<std::int64_t>& seconds, const std::string& pattern,
                   const std::string& zone = "UTC", bool json = false) {
  return lines(json ? "" : "y,t", seconds.size(), [&](std::size_t i) {
    const std::string time =
        absl::FormatTime(pattern, absl::FromUnixSeconds(seconds[i]), *formats::find_zone(zone));
    return json ? R"({"y":1,"t":")" + time + "\"}" : "1," + time;
  });
}

TEST(Times, ReadsZonesAndCompactSpellings) {
  for (const char* text :
       {"20240320T143045.000Z", "20240320T153045+0100", "20240320 14:30:45", "20240320_143045",
        "20240320143045.0", "20240320143045Z", "2024-W12-3T14:30:45", "2024-03-20 15:30:45 CET",
        "2024-03-20 07:30:45.000 PDT", "2024-03-20 15:30:45 +0100 CET", "2024-03-20 16:30:45 UTC+2",
        "2024-03-20 15:30:45 Europe/Paris", "2024-03-20T15:30:45+01:00[Europe/Paris]",
        "Wed Mar 20 15:30:45 CET 2024", "Wed Mar 20 2024 15:30:45 GMT+0100 (Central European Time)",
        "Wed, 20 Mar 2024 09:30:45 EST", "[20/Mar/2024:14:30:45 +0000]", "3/20/2024 9:30:45 AM EST",
        "March 20, 2024, 2:30:45\u202fPM"}) {
    EXPECT_EQ(formats::TimeReader({}).read(text), kMarch20 * kOneSecond) << text;
  }
  for (const char* text :
       {"2024-03-20 14:30:45 XYZ", "2024-03-20 14:30:45 IST", "2024-03-20 14:30 PM x",
        "2024-03-20 14:30:45 No/Where", "2024-03-20 14:30:45 +25:00"}) {
    EXPECT_EQ(time_in(text), "none") << text;
  }
}

TEST(Times, HonoursEveryDirective) {
  const std::vector<std::pair<const char*, const char*>> spellings = {
      {"%Y-%j %T", "2024-080 14:30:45"},
      {"%G-W%V-%u %X", "2024-W12-3 14:30:45"},
      {"%g%V %a %R:%S", "2412 Wed 14:30:45"},
      {"%Y %U %w %T", "2024 11 3 14:30:45"},
      {"%Y %W %A %T", "2024 12 Wednesday 14:30:45"},
      {"%C%y%m%d%H%M%S", "20240320143045"},
      {"%E4Y%m%d%ET%H%M%E*S%Ez", "20240320T153045.0+01:00"},
      {"%D %r", "03/20/24 02:30:45 PM"},
      {"%c", "Wed Mar 20 14:30:45 2024"},
      {"%-d %B %Y,%l:%M:%S%P", "20 March 2024, 2:30:45pm"},
      {"%F %T %Z", "2024-03-20 06:30:45 PST"},
      {"%F %T %:z %Z", "2024-03-20 20:00:45 +05:30 IST"},
      {"%s%%", "1710945045%"}};
  for (const auto& [pattern, text] : spellings)
    EXPECT_EQ(time_in(text, pattern), "2024-03-20T14:30:45Z") << pattern;
  for (const char* pattern : {"%s.%f", "%s.%N", "%s.%3N", "%s.%L", "%s%.f", "%s.%E*f"}) {
    EXPECT_EQ(formats::TimeReader(time_dialect(pattern)).read("1.250"), 1'250'000'000) << pattern;
  }
  EXPECT_EQ(time_in("2020-W53-7", "%G-W%V-%u"), "2021-01-03T00:00:00Z");
  EXPECT_EQ(time_in("2025-W01", "%G-W%V"), "2024-12-30T00:00:00Z");
  EXPECT_EQ(time_in("2024-W53-1", "%G-W%V-%u"), "none");
  EXPECT_EQ(time_in("2023-366", "%Y-%j"), "none");
  EXPECT_EQ(time_in("2024-01-01 12:05 am", "%F %I:%M %p"), "2024-01-01T00:05:00Z");
}

TEST(Times, RefusesAtTheStartWhatItCannotHonour) {
  for (const char* format :
       {"%Q", "%F %", "%Y-%V", "%G-%m-%d", "%F %I:%M", "%Y-%M-%d", "%U", "days"})
    EXPECT_THROW(formats::TimeReader{time_dialect(format)}, std::invalid_argument) << format;
  for (const char* zone :
       {"Mars/Base", "Europe", "/etc/passwd", "../UTC", "localtime", "+25", "+1x"})
    EXPECT_THROW(formats::TimeReader{time_dialect("", zone)}, std::invalid_argument) << zone;
}

TEST(Times, AppliesTheZoneOnlyWhereNoneIsGiven) {
  EXPECT_EQ(time_in("2024-01-15 12:00", "", "Europe/Berlin"), "2024-01-15T11:00:00Z");
  EXPECT_EQ(time_in("15.07.2024 12", "%d.%m.%Y %H", "Europe/Berlin"), "2024-07-15T10:00:00Z");
  EXPECT_EQ(time_in("2024-07-15 12:00Z", "", "Europe/Berlin"), "2024-07-15T12:00:00Z");
  EXPECT_EQ(time_in("60", "", "Europe/Berlin"), "1970-01-01T00:01:00Z");
  EXPECT_EQ(time_in("45371.5", "excel", "Europe/Berlin"), "2024-03-20T11:00:00Z");
  EXPECT_EQ(time_in("2024-01-15 12:00", "", "+05:30"), "2024-01-15T06:30:00Z");
  EXPECT_EQ(time_in("2024-01-15 12:00", "", "UTC-8"), "2024-01-15T20:00:00Z");
  EXPECT_EQ(time_in("2024-01-15 12:00 CST", "", "Asia/Shanghai"), "2024-01-15T04:00:00Z");
  EXPECT_EQ(time_in("2024-07-15 12:00 CST", "", "America/Chicago"), "2024-07-15T18:00:00Z");
  EXPECT_EQ(time_in("2024-07-15 12:00 IST", "", "Europe/Dublin"), "2024-07-15T11:00:00Z");
  EXPECT_EQ(time_in("2024-03-31 02:30:10", "", "Europe/Paris"), "2024-03-31T01:00:00Z");
}

TEST(Times, SaysWhyAZoneIsNotRead) {
  Engine engine({.y = "y", .time = "t"});
  const Result result =
      feed(engine, "t,y\n2024-01-15 12:00 IST,1\n2024-01-15 12:00,2\n2024-01-15 12:00 XY,3\n");
  ASSERT_EQ(result.rejections.size(), 2);
  EXPECT_THAT(result.rejections[0].message, testing::HasSubstr("name one with --time-zone"));
  EXPECT_EQ(result.rejections[1].line, 4);
  EXPECT_EQ(engine.snapshot().series(0).mean(), 2);
}

TEST(Times, TellsTheRepeatedHourByTheOrderOfRecords) {
  const v1::Dialect paris = time_dialect("", "Europe/Paris");
  for (const int step : {7, 60, 900, 1800, 3600, -60, -3600}) {
    for (const int each : {1, 3}) {
      const auto seconds = steps_from(kClocksGoBack - (step > 0 ? 10'800 : -10'800), step,
                                      21'600 / std::abs(step), each);
      EXPECT_EQ(seconds_in(log_of(seconds, "%F %T", "Europe/Paris", each > 1), paris, 0), seconds)
          << step;
    }
  }
  std::vector<std::int64_t> jittered = steps_from(kClocksGoBack - 7200, 50, 300);
  for (std::size_t i = 0; i < jittered.size(); i += 3) jittered[i] -= 200;
  EXPECT_EQ(seconds_in(log_of(jittered, "%b %e %T", "Europe/Paris"), paris, kClocksGoBack),
            jittered);
  EXPECT_EQ(seconds_in("y,t\n1,45592.0625\n1,45592.1041666667\n1,45592.0833333333\n",
                       time_dialect("excel", "Europe/Paris"), 0),
            std::vector({kClocksGoBack - 5400, kClocksGoBack - 1800, kClocksGoBack}));
  const std::vector<std::int64_t> live = {kClocksGoBack + 100};
  EXPECT_EQ(seconds_in(log_of(live, "%F %T", "Europe/Paris"), paris, live[0] + 1), live);
}

TEST(Times, GivesTimesWithoutAYearOneThatHasCome) {
  for (const int step : {3600, -3600, 86'400 * 30}) {
    const auto seconds = steps_from(kMarch20 - 9'000'000, step, step > 3600 ? 40 : 3000);
    EXPECT_EQ(seconds_in(log_of(seconds, "%b %e %T"), {}, kMarch20), seconds) << step;
    EXPECT_EQ(
        seconds_in(log_of(seconds, "%m%d %R:%S", "UTC", true), time_dialect("%m%d %T"), kMarch20),
        seconds);
  }
  EXPECT_THAT(seconds_in("y,t\n1,Feb 29 00:00:00\n1,Mar  1 00:00:00\n", {}, kMarch20 + 90'000'000),
              testing::ElementsAre(kMarch1 - 86'400, kMarch1));
  // One wrong date does not move the others.
  const auto strayed =
      seconds_in("y,t\n1,Mar 20 14:30:45\n1,Sep 19 00:00:00\n1,Mar 20 14:30:45\n", {}, kMarch20);
  EXPECT_EQ(strayed.back(), kMarch20);
}

TEST(Times, KeepsTheIntervalsAroundFebruary29InAYearWithoutOne) {
  for (const int step : {3600, -3600}) {
    const auto seconds = steps_from(kMarch1 - (60L * step), step, 120);
    const auto found = seconds_in(log_of(seconds, "%b %e %T"), {}, kMarch20 + 40'000'000);
    EXPECT_EQ(found, steps_from(found.at(0), step, 120));
  }
}

TEST(Times, ReadsNumbersByTheFormat) {
  const auto first = [](const std::string& number, const std::string& format) {
    return seconds_in(R"({"y":1,"t":)" + number + "}\n", time_dialect(format), 0).at(0);
  };
  EXPECT_EQ(first("20240301", "%Y%m%d"), kMarch1);
  EXPECT_EQ(first("1032024", "%d%m%Y"), kMarch1);
  EXPECT_EQ(first("20240320143045.5", "%Y%m%d%H%M%S.%f"), kMarch20);
  EXPECT_EQ(first("20240320143045", ""), kMarch20);
  EXPECT_EQ(first("1710945045", "%d.%m.%Y"), kMarch20);
  EXPECT_EQ(first("20241301", "%Y%m%d"), Batch::kNoTime / kOneSecond);
  EXPECT_EQ(first("1.5", "h"), 5400);
  EXPECT_THAT([&] { first("20240301", ""); }, throws("line 1: in 't', '20240301' could be a date"));

  v1::RecordBatch records;
  records.add_columns()->set_name("t");
  records.mutable_columns(0)->add_numbers(20'240'301);
  const std::vector<Input> inputs = {{"t", Input::Kind::kTime}};
  EXPECT_EQ(
      formats::decode_record_batch(records, inputs, time_dialect("%Y%m%d")).columns[0].times[0],
      kMarch1 * kOneSecond);
}

TEST(Times, ReadsADateWhereANumberBelongsAsSeconds) {
  const std::vector<Input> inputs = {{"x", Input::Kind::kNumber}};
  v1::Text text;
  text.set_header("x\n");
  text.set_data(
      "2024-03-01\n2024-03-20T14:30:45.5Z\nMar 1 2024\n1.2.10\nMay 5\nmarket 12\n01/02/2024\n");
  const Batch batch = formats::decode_csv(text, inputs);
  EXPECT_THAT(batch.columns[0].numbers,
              testing::ElementsAre(kMarch1, kMarch20 + 0.5, kMarch1, testing::IsNan(),
                                   testing::IsNan(), testing::IsNan()));
  EXPECT_THAT(batch.rejections.at(0).message, testing::HasSubstr("--date-order"));
}

}  // namespace
}  // namespace tauline::test
