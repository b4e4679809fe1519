#include "backend/memory_cluster.hpp"

namespace tauline::cluster {
namespace {

struct PlacedLine {
  std::uint32_t partition;
  std::string text;
  bool operator==(const PlacedLine&) const = default;
};

/// Sends the data in frames of about that size, which do not split a quoted field.
void send_in_frames(Producer& producer, const std::string& data, std::size_t frame_bytes) {
  for (std::size_t begin = 0, end = 0; begin < data.size(); begin = end) {
    end = std::min(data.find("\nk", begin + frame_bytes), data.size() - 1) + 1;
    producer.send(frame_of_file(data, begin, end));
  }
  producer.flush();
}

/// The lines in all streams, by where they say that they end. Checks that the ends rise.
std::map<std::uint64_t, PlacedLine> placed_lines(const MemoryCluster& memory) {
  std::map<std::uint64_t, PlacedLine> lines;
  for (std::uint32_t partition = 0; partition < memory.cluster.config.partitions(); ++partition) {
    std::uint64_t last = 0;
    for (const v1::Frame& part : memory.parts(partition)) {
      EXPECT_EQ(part.position().file(), "log");
      EXPECT_EQ(part.position().generation(), 1);
      std::string_view rest = part.text().data();
      std::uint64_t end = 0;
      for (const std::uint64_t step : part.position().line_ends()) {
        end += step;
        EXPECT_GT(end, std::exchange(last, end));
        EXPECT_FALSE(rest.empty());
        const std::string_view line = rest.substr(0, rest.find('\n'));
        EXPECT_TRUE(lines.emplace(end, PlacedLine{partition, std::string(line)}).second);
        rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      }
      EXPECT_EQ(rest, "");
      EXPECT_EQ(part.position().end(), end);
    }
  }
  return lines;
}

/// Every line of the data that is not empty must be there, with its own end.
void expect_all_lines(const std::map<std::uint64_t, PlacedLine>& lines, const std::string& data) {
  for (std::size_t begin = 0, end = 0; begin < data.size(); begin = end) {
    const std::string line = data.substr(begin, data.find('\n', begin) - begin);
    end = std::min(begin + line.size() + 1, data.size());
    const auto found = lines.find(end);
    ASSERT_EQ(found == lines.end() ? "" : found->second.text, line) << "at " << end;
  }
}

/// "generation: stored up to / checksum of".
std::string summary_of(const std::optional<v1::FilePosition>& position) {
  if (!position) return "none";
  return fmt::format("{}: {}/{}", position->generation(), position->end(), position->checksum());
}

TEST(PartPositions, EveryLineKeepsItsEndThroughSplittingAndJoining) {
  const std::string data = "\n" + keyed_lines(2000) +
                           "\"two\nlines\",1\nk1,2\r\n\n\nk2\n\n\nk3,NA\n" +
                           keyed_lines(2000, 2000) + "k4,5";
  for (const std::size_t frame_bytes : {1UZ, 700UZ, data.size()}) {
    const MemoryCluster memory(3);
    Producer producer = memory.producer();
    send_in_frames(producer, data, frame_bytes);
    expect_all_lines(placed_lines(memory), data);
    EXPECT_LT(memory.parts(1).size(), 40) << "parts were not joined";
  }
}

TEST(PartPositions, APartCanBeSplitAgain) {
  const std::string data = keyed_lines(500);
  const MemoryCluster first(2);
  Producer producer = first.producer();
  send_in_frames(producer, data, 300);
  const MemoryCluster second(3);
  Producer relay = second.producer();
  for (const v1::Frame& part : first.parts(0)) relay.send(part);
  const auto lines = placed_lines(first);
  const auto relayed = placed_lines(second);
  EXPECT_FALSE(relayed.empty());
  for (const auto& [end, line] : relayed) EXPECT_EQ(line.text, lines.at(end).text);
}

TEST(PartPositions, ASpreadLineGoesToOnePartitionHoweverFramesAreCut) {
  const std::string data = keyed_lines(15'000) + "k2\n" + keyed_lines(15'000, 15'000);
  const auto spread = [&data](std::size_t frame_bytes) {
    const MemoryCluster memory(4, true);
    Producer producer = memory.producer();
    send_in_frames(producer, data, frame_bytes);
    for (std::uint32_t p = 0; p < 4; ++p) EXPECT_FALSE(memory.parts(p).empty());
    return placed_lines(memory);
  };
  const auto lines = spread(5000);
  expect_all_lines(lines, data);
  EXPECT_TRUE(lines == spread(77'777));
}

TEST(PartPositions, OtherFilesAndGenerationsAreNotJoined) {
  const MemoryCluster memory(1);
  const std::string data = "a,1\na,2\na,3\n";
  v1::Frame other = frame_of_file(data, 8, 12, 2);
  other.mutable_position()->set_file("other");
  Producer producer = memory.producer();
  for (const v1::Frame& frame :
       {csv_frame(data), frame_of_file(data, 0, 4), frame_of_file(data, 0, 4),
        frame_of_file(data, 4, 8, 2), other, csv_frame(data)})
    producer.send(frame);
  producer.flush();
  EXPECT_EQ(memory.parts(0).size(), 6);
}

TEST(PartPositions, PartsOfBatchesHaveRisingEndsThatRepeatInAnotherRun) {
  v1::Frame frame;
  v1::Column& keys = *frame.mutable_batch()->add_columns();
  v1::Column& values = *frame.mutable_batch()->add_columns();
  keys.set_name("key");
  values.set_name("y");
  for (int i = 0; i < 5000; ++i) {
    keys.add_texts(std::to_string(i % 9));
    values.add_numbers(i);
  }
  for (const bool spread : {false, true}) {
    const auto run = [&] {
      const MemoryCluster memory(2, spread);
      Producer producer = memory.producer();
      for (const std::uint64_t batch : {1U, 2U, 3U}) {
        *frame.mutable_position() = position_at(batch);
        producer.send(frame);
      }
      EXPECT_EQ(summary_of(producer.position_of("log")), "1: 3/3");
      std::vector<std::pair<std::uint32_t, std::uint64_t>> ends;
      for (const std::uint32_t partition : {0U, 1U}) {
        for (const v1::Frame& part : memory.parts(partition)) {
          EXPECT_NE(part.position().file(), "log") << "text in the same file has smaller ends";
          ends.emplace_back(partition, part.position().end());
        }
      }
      return ends;
    };
    const auto ends = run();
    EXPECT_GT(ends.size(), 6);
    EXPECT_EQ(std::ranges::adjacent_find(ends, std::greater_equal()), ends.end());
    EXPECT_EQ(ends, run());
  }
}

TEST(PartPositions, OneThatDoesNotFitItsFrameIsRefused) {
  const MemoryCluster memory(1);
  Producer producer = memory.producer();
  std::vector frames(4, frame_of_file("a,1\na,2\n", 0, 8));
  frames[0].mutable_position()->set_end(7);
  frames[1].mutable_position()->add_line_ends(8);
  frames[2].mutable_position()->clear_file();
  frames[3].mutable_position()->set_file(std::string(65, 'x'));
  for (const v1::Frame& frame : frames) EXPECT_THROW(producer.send(frame), InputError);
  producer.flush();
  EXPECT_TRUE(memory.parts(0).empty());
  EXPECT_EQ(summary_of(producer.position_of("log")), "none");
}

TEST(FileProgress, IsMarkedBeforeTheFirstFrameAndAdvancesWithEachFlush) {
  const MemoryCluster memory(2);
  const auto recorded = [&memory] { return summary_of(memory.producer().position_of("log")); };
  const std::string data = "a,1\nb,2\nc,3\n";
  EXPECT_EQ(recorded(), "none");
  memory.producer().send(frame_of_file(data, 0, 4));  // Killed before a flush.
  EXPECT_EQ(recorded(), "1: 0/4");

  Producer producer = memory.producer();
  producer.send(frame_of_file(data, 0, 8));
  EXPECT_EQ(recorded(), "1: 0/4");
  producer.flush();
  EXPECT_EQ(recorded(), "1: 8/8");

  producer.send(frame_of_file(data, 0, 4, 2));
  EXPECT_EQ(recorded(), "2: 0/4");
  producer.flush();
  EXPECT_EQ(recorded(), "2: 4/4");
  producer.send(frame_of_file(data, 0, 8, 0));  // Generations have no order.
  EXPECT_EQ(recorded(), "0: 0/8");
}

TEST(FileProgress, AdvancesNowAndThenWithoutAFlush) {
  const MemoryCluster memory(2);
  Producer producer = memory.producer();
  v1::Frame frame = csv_frame("a,1\n");
  EXPECT_TRUE(eventually([&] {
    *frame.mutable_position() = position_at(frame.position().end() + 4);
    producer.send(frame);
    return memory.producer().position_of("log").value().end() > 0;
  }));
  EXPECT_EQ(placed_lines(memory).size(), frame.position().end() / 4);
}

TEST(FileProgress, NeverMovesBack) {
  const MemoryCluster memory(1);
  const std::string data = "a,1\nb,2\nc,3\n";
  Producer slow = memory.producer();
  Producer fast = memory.producer();
  slow.send(frame_of_file(data, 0, 4));
  fast.send(frame_of_file(data, 0, 8));
  fast.flush();
  EXPECT_EQ(summary_of(slow.position_of("log")), "1: 8/8");
  slow.send(frame_of_file(data, 4, 12));
  fast.send(frame_of_file(data, 0, 4, 2));
  EXPECT_EQ(summary_of(slow.position_of("log")), "2: 0/4");
}

TEST(FileProgress, DoesNotPassAMessageThatFailed) {
  const MemoryCluster memory(1);
  Producer producer(memory.cluster, Duration(0));
  memory.broker->inject(Operation::kAppend, "records", Fault::kLostRequest);
  producer.send(frame_of_file("a,1\n", 0, 4));
  EXPECT_THROW(producer.flush(), BrokerError);
  EXPECT_THROW(producer.flush(), BrokerError);
  EXPECT_EQ(summary_of(memory.producer().position_of("log")), "1: 0/4");
}

TEST(FileProgress, SurvivesLostAcknowledgements) {
  const MemoryCluster memory(1);
  Producer producer = memory.producer();
  memory.broker->inject(Operation::kCompareAndSwap, "file.", Fault::kLostAcknowledgement, 3);
  producer.send(frame_of_file("a,1\n", 0, 4));
  producer.flush();
  EXPECT_EQ(memory.broker->clear_faults(), 0);
  EXPECT_EQ(summary_of(producer.position_of("log")), "1: 4/4");
}

}  // namespace
}  // namespace tauline::cluster
