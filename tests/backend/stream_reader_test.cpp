#include "backend/cluster/stream_reader.hpp"

#include "backend/memory_cluster.hpp"

namespace tauline::cluster {
namespace {

/// Messages are single letters. In what is read, "!" is a replaced stream and "[2-3]" a gap.
class StreamReading : public testing::Test {
 protected:
  void store(std::string_view letters) {
    for (const char letter : letters)
      broker_->store(memory_.cluster.names.records(0), std::string(1, letter));
  }

  /// Reads until nothing more comes.
  std::string read() {
    if (!reader_) {
      reader_.emplace(memory_.cluster, broker_, 0, lease_,
                      StreamReader::LossHandlers{[this](std::uint64_t first, std::uint64_t last) {
                                                   seen_ += fmt::format("[{}-{}]", first, last);
                                                 },
                                                 [this] { seen_ += '!'; }});
    }
    for (int idle = 0; idle < 10; ++idle) {
      try {
        while (const std::optional<Message> message = reader_->next()) seen_ += message->data;
      } catch (const BrokerError&) {
        continue;
      }
    }
    return std::exchange(seen_, {});
  }

  /// Ends the reader as a worker would that dies right after committing a checkpoint.
  void commit_and_stop() {
    lease_.clear_chunks();
    lease_.add_chunks(broker_->store(memory_.cluster.names.checkpoints(0), "state"));
    reader_->store_in(*lease_.mutable_progress());
    reader_.reset();
  }

  void replace_stream() {
    broker_->delete_stream(stream_);
    broker_->add_stream(stream_, memory_.cluster.names.records(0), 0, 1);
  }

  void SetUp() override {
    store("abc");
    ASSERT_EQ(read(), "abc");
  }

  MemoryCluster memory_{1};
  std::shared_ptr<MemoryBroker> broker_ = memory_.broker;
  std::string stream_ = memory_.stream();
  v1::Lease lease_;
  std::optional<StreamReader> reader_;
  std::string seen_;
};

TEST_F(StreamReading, AChangedCreationTimeChangesNothing) {
  broker_->change_creation_time(stream_);
  store("d");
  EXPECT_EQ(read(), "d");
  commit_and_stop();
  broker_->change_creation_time(stream_);
  store("e");
  EXPECT_EQ(read(), "e");
  reader_->purge_read_messages();
  broker_->change_creation_time(stream_);
  EXPECT_EQ(read(), "");
  store("f");
  EXPECT_EQ(read(), "f");
}

TEST_F(StreamReading, ADeletedStreamIsReportedOnceAndCreatedAgain) {
  for (int round = 0; round < 2; ++round) {  // The second time, nothing of it has been read.
    broker_->delete_stream(stream_);
    EXPECT_EQ(read(), "!");
  }
  store("de");
  EXPECT_EQ(read(), "de");
}

TEST_F(StreamReading, AReplacedStreamIsReadFromItsStartWhateverItsLength) {
  for (const std::string letters : {"defgh", "ijklm", "no", ""}) {
    commit_and_stop();
    replace_stream();
    store(letters);
    EXPECT_EQ(read(), "!" + letters);
  }
}

TEST_F(StreamReading, ARolledBackStreamIsReadFromItsFirstNewMessage) {
  broker_->roll_back(stream_, 1);
  store("def");
  EXPECT_EQ(read(), "!def");
  broker_->roll_back(stream_, 2);
  EXPECT_EQ(read(), "");
  store("g");
  EXPECT_EQ(read(), "!g");
}

TEST_F(StreamReading, RemovedMessagesAreReported) {
  store("def");
  broker_->purge(stream_, 6, {});
  EXPECT_EQ(read(), "[4-5]f");
}

TEST_F(StreamReading, APurgeNeverRemovesTheMessagesOfANewStream) {
  replace_stream();
  store("defg");
  reader_->purge_read_messages();
  EXPECT_EQ(read(), "!defg");
  EXPECT_EQ(broker_->messages(stream_).size(), 4);
}

TEST_F(StreamReading, ThePurgeThatADeadWorkerMissedIsDone) {
  commit_and_stop();
  EXPECT_EQ(read(), "");
  EXPECT_TRUE(broker_->messages(stream_).empty());
}

TEST_F(StreamReading, ALeaseOfFormat1SurvivesAChangedCreationTime) {
  commit_and_stop();
  lease_.mutable_progress()->clear_latest_time();
  broker_->change_creation_time(stream_);
  store("d");
  EXPECT_EQ(read(), "d");
}

TEST_F(StreamReading, ALeaseOfFormat1NoticesAReplacedStream) {
  commit_and_stop();
  lease_.mutable_progress()->clear_latest_time();
  replace_stream();
  store("defg");
  EXPECT_EQ(read(), "!defg");
}

}  // namespace
}  // namespace tauline::cluster
