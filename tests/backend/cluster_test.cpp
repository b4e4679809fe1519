#include "backend/memory_cluster.hpp"

namespace tauline::cluster {
namespace {

/// Empty if the cluster opens with this value as its config.
std::optional<InputError::Code> refusal_of_config(const std::string& value) {
  const MemoryCluster memory(1);
  memory.broker->put(memory.cluster.names.bucket(), "config", value);
  try {
    Cluster::join(memory.broker, memory.options, {}, {});
    return std::nullopt;
  } catch (const InputError& error) {
    return error.code();
  }
}

TEST(ClusterConfigs, AnEarlierFormatOpensAndALaterOrDamagedOneIsRefused) {
  v1::ClusterConfig config = MemoryCluster(1).cluster.config;
  const std::uint32_t current = config.format();
  config.set_format(1);
  EXPECT_EQ(refusal_of_config(config.SerializeAsString()), std::nullopt);
  config.set_partitions(1000);
  EXPECT_EQ(refusal_of_config(config.SerializeAsString()), InputError::Code::kDamaged);
  config.set_format(current + 1);
  EXPECT_EQ(refusal_of_config(config.SerializeAsString()), InputError::Code::kLaterVersion);
  EXPECT_EQ(refusal_of_config("\xff"), InputError::Code::kDamaged);
}

TEST(ClusterConfigs, CreationSurvivesALostAcknowledgement) {
  const auto broker = std::make_shared<MemoryBroker>();
  broker->inject(Operation::kCompareAndSwap, "config", Fault::kLostAcknowledgement);
  const MemoryCluster like(3);
  EXPECT_EQ(Cluster::join(broker, like.options, like.cluster.model(), {}).config.partitions(), 3);
}

}  // namespace
}  // namespace tauline::cluster
