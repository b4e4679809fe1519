#include "backend/cluster/lease.hpp"

#include "backend/memory_cluster.hpp"

namespace tauline::cluster {
namespace {

std::string stored_checkpoint(const MemoryCluster& memory) {
  return Lease(memory.cluster, 0).read_checkpoint(*memory.broker);
}

TEST(Leases, OnlyOneOfTwoWorkersTakesOne) {
  const MemoryCluster memory(1);
  Lease first(memory.cluster, 0);
  Lease second(memory.cluster, 0);
  EXPECT_TRUE(first.take("first"));
  EXPECT_FALSE(second.take("second"));
}

TEST(Leases, AFencedHolderCommitsAndRemovesNothing) {
  const MemoryCluster memory(1);
  Lease paused(memory.cluster, 0);
  ASSERT_TRUE(paused.take("paused"));
  Lease next(memory.cluster, 0);
  ASSERT_TRUE(next.take("next"));
  next.write_checkpoint(*memory.broker, "new", {});
  EXPECT_THROW(paused.write_checkpoint(*memory.broker, "old", {}), Fenced);
  EXPECT_EQ(stored_checkpoint(memory), "new");
}

TEST(Leases, AFailedCheckpointLeavesAWholeOneAndCanBeRetried) {
  const std::string before(40'000, 'a');
  const std::string after(40'000, 'b');
  struct Case {
    Operation operation;
    Fault fault;
    bool committed;
  };
  for (const auto [operation, fault, committed] :
       {Case{Operation::kAppend, Fault::kLostRequest, false},
        Case{Operation::kAppend, Fault::kLostAcknowledgement, false},
        Case{Operation::kAppend, Fault::kSequenceZero, false},
        Case{Operation::kCompareAndSwap, Fault::kLostRequest, false},
        Case{Operation::kCompareAndSwap, Fault::kLostAcknowledgement, true},
        Case{Operation::kPurge, Fault::kLostRequest, true}}) {
    const MemoryCluster memory(1);
    Lease lease(memory.cluster, 0);
    ASSERT_TRUE(lease.take("worker"));
    lease.write_checkpoint(*memory.broker, before, {});
    memory.broker->inject(operation, "", fault);
    EXPECT_THROW(lease.write_checkpoint(*memory.broker, after, {}), BrokerError);
    EXPECT_TRUE(stored_checkpoint(memory) == (committed ? after : before));

    lease.write_checkpoint(*memory.broker, "last", {});
    EXPECT_EQ(stored_checkpoint(memory), "last");
    EXPECT_EQ(memory.broker->messages(memory.cluster.names.checkpoint_stream()).size(), 1);
  }
}

}  // namespace
}  // namespace tauline::cluster
