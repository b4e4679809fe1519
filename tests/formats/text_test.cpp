#include "formats/limits.hpp"
#include "formats/times.hpp"
#include "support/engine.hpp"

namespace tauline::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

Model keyed() { return {.y = "cost", .x = {"net_load"}, .by = {"site"}}; }

TEST(Text, GivesTheCleanResultHoweverItWasSaved) {
  const std::string clean =
      report::to_json(snapshot_of(keyed(), "site,net_load,cost\na,1,1234.5\nb c,2,-0.25\na,3,7\n"));
  for (const char* text : {
           "\ufeffsite,net_load,cost\r\na,1,1234.5\r\nb c,2,-0.25\r\na,3,7",
           "site,net_load,cost\ra,1,1234.5\rb c,2,-0.25\ra,3,7\r",
           "site\tnet_load\tcost\na\t1\t1234.5\nb c\t2\t-.25\na\t+3\t7e0\n",
           "sep=;\nsite;net_load;cost\na;1;1.234,5\nb c;2;-0,25\na;3;7\n",
           "site|net_load|cost|\na|1|1 234.5|\nb c|2|\u22120.25|\na|3|7|\n",
           "\"site\",\"net_load\",\"cost\"\n\"a\",\"1\",\"1,234.5\"\n\"b c\",2,-0.25\n\"a\",3,7\n",
           " Site , Net Load , COST \n a , 1 , 1234.5 \n \"b c\" , 2, -0.25\na,3,7\n",
           "Cost by site,,\nExported,2024,\n\n,,\nsite,net_load,cost\n\na,1,1234.5\n,,\nb "
           "c,2,-0.25\na,3,7\n\n",
           "site net_load cost\na 1 1234.5\n\"b c\" 2 -0.25\na 3 7\n",
           "note,cost,site,net_load\n\"two\n\"\"lines\"\", here\",1234.5,a,1\n5\" disk,-0.25,b "
           "c,2\n,7,a,3\n",
           "site,net_load,cost\na,1,1234.5\nsite,net_load,cost\nb c,2,-0.25\na,3,7,\n",
           R"({"site":"a","net_load":true,"cost":1234.5})"
           "\n\n"
           R"({"cost":"-0.25","Site":"b c","net_load":2})"
           "\r\n"
           R"({"site":"\u0061","net_load":3,"cost":7,"more":[1,{}]})",
           "[\n"
           R"({"site":"a","net_load":1,"cost":1234.5},)"
           "\n"
           R"({"site":"b c","net_load":2,"cost":-0.25},)"
           "\n"
           R"({"site":"a","net_load":3,"cost":7})"
           "\n]\n",
       }) {
    EXPECT_EQ(report::to_json(snapshot_of(keyed(), text)), clean) << text;
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
      Dice dice(seed);
      Engine engine(keyed());
      feed(engine, text, &dice);
      ASSERT_EQ(json_of(engine), clean) << text;
    }
  }
}

TEST(Text, ReadsNestedFieldsByDottedPath) {
  const v1::Snapshot snapshot = snapshot_of({.y = "http.time.ms", .by = {"pm2.5"}},
                                            R"({"http":{"time":{"ms":12}},"pm2.5":3})");
  EXPECT_EQ(snapshot.series(0).max(), 12);
  EXPECT_EQ(snapshot.series(0).key().at("pm2.5"), "3");
}

TEST(Text, FindsJsonLinesUnderAComment) {
  EXPECT_EQ(snapshot_of({.y = "y"}, "# exported\n{\"y\":4}\n").series(0).max(), 4);
}

TEST(Text, NeedsNoHeaderForOneColumnOfNumbers) {
  const v1::Snapshot snapshot = snapshot_of({.y = "y", .taus = {0.5}}, "NaN\n1\n2\n3\n");
  EXPECT_EQ(snapshot.accepted(), 3);
  EXPECT_EQ(snapshot.rejected(), 1);
  EXPECT_EQ(snapshot.series(0).quantiles(0).value(), 2);
  EXPECT_EQ(snapshot_of({.y = "y"}, "y\n1,5\n2,25\n").series(0).max(), 2.25);
}

TEST(Text, RejectsBadRecordsByLineAndChangesNoEstimator) {
  Engine engine(keyed());
  const Result result =
      feed(engine,
           "site,net_load,cost\na,1,2\nz,1,NA\nz,,2\nz,1,1e999\nz,nan,1\nz,1,12abc\nz,1\nz,1,2,3\n"
           "\"z,1,2\n,1,2\n\xff,1,2\na,2,5\n");
  std::vector<std::pair<std::uint64_t, std::string_view>> found;
  found.reserve(result.rejections.size());
  for (const Rejection& rejection : result.rejections)
    found.emplace_back(rejection.line, name_of(rejection.reason));
  EXPECT_THAT(found, ElementsAre(FieldsAre(3, "missing_value"), FieldsAre(4, "missing_value"),
                                 FieldsAre(5, "not_finite"), FieldsAre(6, "not_finite"),
                                 FieldsAre(7, "not_a_number"), FieldsAre(8, "wrong_field_count"),
                                 FieldsAre(9, "wrong_field_count"), FieldsAre(10, "malformed"),
                                 FieldsAre(11, "missing_value"), FieldsAre(12, "bad_text")));
  ASSERT_EQ(engine.snapshot().series_size(), 1);
  EXPECT_EQ(report::to_json(engine.snapshot().series(0)),
            report::to_json(snapshot_of(keyed(), "site,net_load,cost\na,1,2\na,2,5\n").series(0)));
}

TEST(Text, LosesOnlyTheLineOfAStrayQuote) {
  const std::string text = lines("site,net_load,cost", 30'000,
                                 [](std::size_t i) { return i == 5 ? "\"a,1,2" : "a,1,2"; });
  Dice dice;
  Engine engine(keyed());
  EXPECT_EQ(feed(engine, text, &dice).rejections.size(), 1);
  EXPECT_EQ(engine.snapshot().accepted(), 29'999);
}

TEST(Text, NamesWhatItCannotRead) {
  const auto reading = [](const std::string& text) {
    return [text] { snapshot_of(keyed(), text); };
  };
  EXPECT_THAT(reading("site,load,cost\na,1,2\n"),
              throws("no column 'net_load'; the columns are 'site', 'load', 'cost'"));
  EXPECT_THAT(reading("site,net_load,cost,cost\na,1,2,3\n"), throws("columns 3 and 4"));
  EXPECT_THAT(reading("site;net_load;cost\na;1;2\na;1;1,234\n"),
              throws("line 3: in 'cost', '1,234' could be 1234 or 1.234; give --decimal"));
  EXPECT_THAT(reading("\xff\xfes"), throws("UTF-8"));
  EXPECT_THAT(reading("site,net_load,cost\n" + std::string(formats::kMaxLineBytes + 1, 'a')),
              throws("line 2: longer than the limit"));
  EXPECT_THAT(reading(std::string(formats::kMagic) + "\xff\xff\xff\x7f"), throws("past the limit"));
  EXPECT_THAT(reading(std::string(formats::kMagic) + "\x05\x0a"), throws("ends inside a frame"));
  Engine engine(keyed());
  EXPECT_THAT(feed(engine, R"({"site":"a","in":{"cost":1}})").rejections.at(0).message,
              HasSubstr("'site', 'in.cost'"));
}

TEST(Text, TakesTheDecimalMarkFromTheFlagOrFromOtherRecords) {
  EXPECT_EQ(snapshot_of({.y = "y"}, "k;y\na;1,234\na;0,5\n").series(0).max(), 1.234);
  EXPECT_EQ(snapshot_of({.y = "y"}, "k;y\na;1.234\na;0,5\n").series(0).max(), 1234);
  EXPECT_EQ(snapshot_of({.y = "y"}, "k;y\na;1.234\n").series(0).max(), 1.234);
  v1::Dialect dialect;
  dialect.set_decimal(".");
  Engine engine({.y = "y"});
  feed(engine, "k;y\na;1,234\n", nullptr, dialect);
  EXPECT_EQ(engine.snapshot().series(0).max(), 1234);
}

TEST(Times, ReadsTheUsualSpellings) {
  constexpr std::int64_t kSecond = 1'000'000'000;
  constexpr std::int64_t kTime =
      1'710'945'045 * kSecond;  // From `date -d 2024-03-20T14:30:45Z +%s`.
  formats::TimeReader reader({});
  for (const char* text : {"2024-03-20T14:30:45Z",
                           "2024-03-20 14:30:45",
                           "2024-03-20t16:30:45+02:00",
                           "2024-03-20 09:30:45 -0500",
                           "2024/03/20 14:30:45",
                           "2024-3-20 14:30:45 UTC",
                           "20.03.2024 14:30:45",
                           "20/03/2024 14:30:45",
                           "3/20/2024 2:30:45 PM",
                           "3/20/24 14:30:45",
                           "20/Mar/2024:14:30:45 +0000",
                           "Wed, 20 Mar 2024 14:30:45 GMT",
                           "March 20, 2024 2:30:45 pm",
                           "Wed Mar 20 14:30:45 2024",
                           "20240320T143045Z",
                           "20240320143045",
                           "1710945045",
                           "1710945045000",
                           "1710945045000000",
                           "1710945045000000000",
                           "1.710945045e9"}) {
    EXPECT_EQ(reader.read(text), kTime) << text;
  }
  EXPECT_EQ(reader.read("2024-03-20T14:30:45.123456789Z"), kTime + 123'456'789);
  EXPECT_EQ(reader.read("2024-03-20 14:30:45,5"), kTime + 500'000'000);
  EXPECT_EQ(reader.read("1710945045.25"), kTime + 250'000'000);
  EXPECT_EQ(reader.from_epoch(1710945045.1), kTime + 100'000'000);
  EXPECT_EQ(reader.read("2024-03-20T16:30+02:00"), kTime - (45 * kSecond));
  EXPECT_EQ(reader.read("2024-03-20"), kTime - (52'245 * kSecond));
  for (const char* text :
       {"", "soon", "2024-02-30", "9999-12-31", "2024-03-20 25:00:00", "14:30:45", "99999999999"}) {
    EXPECT_EQ(reader.read(text), Batch::kNoTime) << text;
  }
}

TEST(Times, AsksWhenADateCanBeReadTwoWays) {
  const Model model{.y = "y", .time = "t", .window = std::chrono::days(1)};
  EXPECT_THAT([&] { snapshot_of(model, "t,y\n01/02/2024,1\n"); }, throws("--date-order"));
  EXPECT_THAT([&] { snapshot_of(model, "t,y\n20240102,1\n"); }, throws("--time-format"));
  EXPECT_THAT([&] { snapshot_of(model, "t,y\n45371.5,1\n"); }, throws("--time-format excel"));
  v1::Dialect excel;
  excel.set_time_format("excel");
  EXPECT_EQ(formats::TimeReader(excel).read("45371.6046875"), 1'710'945'045'000'000'000);
  Engine engine(model);
  EXPECT_EQ(
      windows_of(engine, "t,y\n01/02/2024,1\n13/02/2024,1\n").front().window().start().seconds(),
      1'706'745'600);
}

TEST(RecordBatch, GivesTheSameSeriesAsText) {
  v1::RecordBatch records;
  const auto column = [&records](const char* name) {
    records.add_columns()->set_name(name);
    return records.mutable_columns(records.columns_size() - 1);
  };
  for (v1::Column* site = column("site"); const char* text : {"a", "b", "a"}) site->add_texts(text);
  for (v1::Column* load = column("net_load"); const int value : {1, 2, 3})
    load->add_integers(value);
  for (v1::Column* cost = column("cost"); const double value : {0.5, std::nan(""), 4.0})
    cost->add_numbers(value);
  Engine engine(keyed());
  EXPECT_EQ(engine.add(records).rejections.at(0).line, 2);
  EXPECT_EQ(json_of(engine),
            report::to_json(snapshot_of(keyed(), "site,net_load,cost\na,1,0.5\nb,2,\na,3,4\n")));
  records.mutable_columns(2)->add_numbers(1);
  EXPECT_THAT([&] { engine.add(records); }, throws("'cost' has 4 values"));
}

}  // namespace
}  // namespace tauline::test
