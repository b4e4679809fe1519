#include "backend/cluster/worker.hpp"

#include <future>

#include "backend/memory_cluster.hpp"

namespace tauline::cluster {
namespace {

/// Hands its partitions over when it is destroyed.
class RunningWorker {
 public:
  explicit RunningWorker(const MemoryCluster& memory)
      : worker_(
            make_worker(memory.cluster, {}, milliseconds(10), [](const std::exception_ptr&) {})) {}
  RunningWorker(const RunningWorker&) = delete;
  RunningWorker(RunningWorker&&) = delete;
  RunningWorker& operator=(const RunningWorker&) = delete;
  RunningWorker& operator=(RunningWorker&&) = delete;
  ~RunningWorker() { EXPECT_NO_THROW(worker_->close()); }

  v1::Reply submit(v1::Frame frame) {
    const auto reply = std::make_shared<std::promise<v1::Reply>>();
    worker_->submit({std::make_shared<backend::Feed>(),
                     std::move(frame),
                     [] {},
                     [reply](v1::Reply given) { reply->set_value(std::move(given)); },
                     {}});
    return reply->get_future().get();
  }

  /// Waits until it has applied all that the streams hold, and compares it with one engine.
  void expect_replay_of(const MemoryCluster& memory, const std::string& data) {
    report::Report found;
    ASSERT_TRUE(eventually([&] {
      found = current_report();
      return std::ranges::all_of(found.totals.partitions(), [&](const v1::Partition& partition) {
        return !partition.stale() &&
               partition.sequence() ==
                   memory.broker->state_of(memory.stream(partition.number()))->last;
      });
    }));
    for (const v1::Partition& partition : found.totals.partitions())
      EXPECT_EQ(partition.lost_messages(), 0);
    const v1::Snapshot replay = test::snapshot_of(memory.cluster.model(), "key,y\n" + data);
    ASSERT_EQ(found.totals.accepted(), replay.accepted());
    v1::Snapshot series;
    for (const auto& one : found.series) *series.add_series() = *one;
    v1::Snapshot expected;
    *expected.mutable_series() = replay.series();
    EXPECT_EQ(report::to_json(series), report::to_json(expected));
  }

 private:
  report::Report current_report() {
    const auto result = std::make_shared<std::promise<std::optional<report::Report>>>();
    worker_->report(
        [result](std::optional<report::Report> given) { result->set_value(std::move(given)); });
    return result->get_future().get().value();
  }

  std::unique_ptr<backend::Backend> worker_;
};

void send_and_flush(const MemoryCluster& memory, const std::string& data) {
  Producer producer = memory.producer();
  producer.send(csv_frame(data));
  producer.flush();
}

TEST(Workers, ApplyEachRecordOnceWhateverBecomesOfAPublish) {
  const MemoryCluster memory(2);
  memory.broker->inject(Operation::kAppend, "records.0", Fault::kLostAcknowledgement, 2);
  memory.broker->inject(Operation::kAppend, "records.1", Fault::kLostRequest);
  memory.broker->inject(Operation::kAppend, "records.1", Fault::kSequenceZero);
  const std::string data = keyed_lines(5000);
  send_and_flush(memory, data);
  EXPECT_EQ(memory.broker->clear_faults(), 0);
  RunningWorker(memory).expect_replay_of(memory, data);
}

TEST(Workers, AFullStreamMakesTheProducerWaitPastItsTimeout) {
  const MemoryCluster memory(1, false, 32'000);
  const std::string data = keyed_lines(8000);
  auto sending = std::async(std::launch::async, [&] {
    Producer producer(memory.cluster, Duration(0));
    producer.send(csv_frame(data));
    producer.flush();
  });
  EXPECT_TRUE(eventually([&] { return memory.broker->refusals() >= 2; }));
  RunningWorker worker(memory);
  sending.get();
  worker.expect_replay_of(memory, data);
}

TEST(Workers, TakeALeaseAgainIfItsAcknowledgementWasLost) {
  const MemoryCluster memory(1);
  memory.broker->inject(Operation::kCompareAndSwap, "partition.", Fault::kLostAcknowledgement);
  send_and_flush(memory, keyed_lines(100));
  RunningWorker(memory).expect_replay_of(memory, keyed_lines(100));
  EXPECT_EQ(memory.broker->clear_faults(), 0);
}

TEST(Workers, HandOverExactlyThroughALostCommitAFailedPurgeAndANewCreationTime) {
  const MemoryCluster memory(1);
  send_and_flush(memory, keyed_lines(1000));
  {
    RunningWorker first(memory);
    first.expect_replay_of(memory, keyed_lines(1000));
    memory.broker->inject(Operation::kCompareAndSwap, "partition.", Fault::kLostAcknowledgement);
    memory.broker->inject(Operation::kPurge, memory.stream(), Fault::kLostRequest);
  }
  EXPECT_EQ(memory.broker->clear_faults(), 0);
  memory.broker->change_creation_time(memory.stream());
  send_and_flush(memory, keyed_lines(1000, 1000));
  RunningWorker(memory).expect_replay_of(memory, keyed_lines(2000));
}

TEST(Workers, ForwardPositionsAndAnswerWhereAFileHasGot) {
  const MemoryCluster memory(1);
  RunningWorker worker(memory);
  v1::Frame query;
  query.mutable_position()->set_file("log");
  EXPECT_EQ(worker.submit(query).ByteSizeLong(), 0);
  EXPECT_EQ(worker.submit(frame_of_file("a,1\nb,2\n", 0, 8)).accepted(), 2);
  EXPECT_THAT(memory.parts(0).at(0).position().line_ends(), testing::ElementsAre(4, 4));
  EXPECT_EQ(worker.submit(query).position().SerializeAsString(),
            position_at(8).SerializeAsString());
  query.mutable_position()->clear_file();
  EXPECT_THAT(worker.submit(query).error(), testing::HasSubstr("1 to 64 bytes"));
}

}  // namespace
}  // namespace tauline::cluster
