#include "cluster/cluster.hpp"

#include <fmt/format.h>

#include "cluster/retry.hpp"
#include "model/plan.hpp"
#include "storage/blocks.hpp"
#include "storage/state_file.hpp"
#include "tauline/error.hpp"

namespace tauline::cluster {
namespace {

// Enough for a broker or a worker that was started a moment before.
constexpr std::chrono::seconds kConnectPatience(3);
constexpr std::chrono::seconds kFoundingPatience(5);
constexpr std::chrono::seconds kElectionPatience(30);
constexpr const char* kConfigKey = "config";

Cluster connect(const ClusterOptions& options, Duration patience) {
  Names names(options.name);
  const auto open = [&options] { return Broker(options.broker); };
  return {options.broker,
          with_patience(std::min<Duration>(patience, kConnectPatience), open),
          std::move(names),
          {}};
}

bool read_config(Cluster& cluster) {
  const std::optional<KeyEntry> entry = cluster.broker.get(cluster.names.bucket(), kConfigKey);
  if (!entry) return false;
  v1::ClusterConfig& config = cluster.config;
  if (!config.ParseFromString(entry->value) || config.partitions() == 0 ||
      config.partitions() > kMostPartitions || config.format() != storage::kFormatVersion) {
    throw InputError(fmt::format("the bucket {} was not made by this version of tauline",
                                 cluster.names.bucket()));
  }
  return true;
}

/// Gives a first worker that was started at about the same time the chance to finish.
void await_founding(Cluster& cluster, Duration patience) {
  const auto is_founded = [&cluster] { return read_config(cluster); };
  const auto has_begun = [&cluster] {
    return cluster.broker.state_of(cluster.names.checkpoint_stream()).has_value();
  };
  std::optional<SteadyClock::time_point> first_answer;
  while (!with_patience(patience, is_founded)) {
    if (!first_answer) first_answer = SteadyClock::now();
    const Duration wait =
        with_patience(patience, has_begun) ? kElectionPatience : kFoundingPatience;
    if (SteadyClock::now() - *first_answer >= std::min(patience, wait)) {
      throw InputError(
          fmt::format("there is no cluster '{}' yet; start a worker first, with `tauline serve "
                      "--nats URL --y COL`",
                      cluster.names.cluster()));
    }
    std::this_thread::sleep_for(kRetryPause);
  }
}

void found(Cluster& cluster, const ClusterOptions& options, const Model& model,
           const v1::Dialect& dialect) {
  v1::ClusterConfig config;
  config.set_format(storage::kFormatVersion);
  *config.mutable_model() = storage::stored(model);
  *config.mutable_dialect() = dialect;
  config.set_partitions(options.partitions.value_or(kDefaultPartitions));
  config.set_spread(options.spread);
  config.set_backlog(options.backlog.value_or(kDefaultBacklog));
  config.set_replicas(options.replicas.value_or(kDefaultReplicas));
  const Names& names = cluster.names;
  try {
    cluster.broker.add_stream(names.checkpoint_stream(), names.all_checkpoints(), 0,
                              config.replicas());
  } catch (const BrokerError& error) {
    if (error.cause() != BrokerError::Cause::kNotClustered) throw;
    if (options.replicas)
      throw std::invalid_argument("--replicas: this NATS server is not part of a cluster");
    spdlog::warn("this NATS server is not part of a cluster, so nothing is replicated");
    config.set_replicas(1);
    cluster.broker.add_stream(names.checkpoint_stream(), names.all_checkpoints(), 0, 1);
  }
  cluster.broker.add_bucket(names.bucket(), config.replicas());
  // The streams come first: settings that the broker has no room for must not be fixed for good.
  for (std::uint32_t p = 0; p < config.partitions(); ++p) {
    cluster.broker.add_stream(names.records_stream(p), names.records(p), config.backlog(),
                              config.replicas());
  }
  static_cast<void>(cluster.broker.swap(names.bucket(), kConfigKey, config.SerializeAsString(), 0));
  if (!read_config(cluster)) throw BrokerError("NATS: the bucket is not ready");
}

void require_agreement(const Cluster& cluster, const ClusterOptions& options,
                       const std::optional<Model>& own) {
  const v1::ClusterConfig& config = cluster.config;
  const auto refuse = [&](const std::string& what) {
    throw std::invalid_argument(
        fmt::format("the cluster '{}' has {}; to start another, give --cluster NAME",
                    cluster.names.cluster(), what));
  };
  if (options.partitions.value_or(config.partitions()) != config.partitions())
    refuse(fmt::format("--partitions {}", config.partitions()));
  if (options.replicas.value_or(config.replicas()) != config.replicas())
    refuse(fmt::format("--replicas {}", config.replicas()));
  if (options.backlog.value_or(config.backlog()) != config.backlog())
    refuse(fmt::format("--backlog {}", config.backlog()));
  if (options.spread && !config.spread()) refuse("no --spread");
  if (!own) return;
  const Model shared = cluster.model();
  if (const std::string found = model::difference(shared, *own); !found.empty())
    refuse("another model: " + found);
  // Every worker must turn the same keys away.
  if (own->max_keys != shared.max_keys) refuse(fmt::format("--max-keys {}", shared.max_keys));
}

}  // namespace

Model Cluster::model() const { return storage::restored(config.model()); }

Cluster Cluster::find(const ClusterOptions& options, Duration patience) {
  Cluster cluster = connect(options, patience);
  await_founding(cluster, patience);
  return cluster;
}

Cluster Cluster::join(const ClusterOptions& options, const Model& model,
                      const v1::Dialect& dialect) {
  std::optional<Model> own;
  if (model != Model()) own = model::Plan(model).model;  // Bad flags need no broker to tell.
  Cluster cluster = connect(options, kConnectPatience);
  if (own) {
    with_patience(kElectionPatience, [&] {
      if (!read_config(cluster)) found(cluster, options, *own, dialect);
    });
  } else {
    await_founding(cluster, kElectionPatience);
  }
  require_agreement(cluster, options, own);
  return cluster;
}

}  // namespace tauline::cluster
