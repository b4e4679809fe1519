#include "backend/cluster/cluster.hpp"

#include <fmt/format.h>

#include "backend/cluster/nats_broker.hpp"
#include "backend/cluster/retry.hpp"
#include "formula/plan.hpp"
#include "storage/state_file.hpp"
#include "tauline/error.hpp"
#include "util/log.hpp"

namespace tauline::cluster {
namespace {

// Enough for a broker or a worker that was started a moment before.
constexpr std::chrono::seconds kConnectTimeout(3);
constexpr std::chrono::seconds kCreationTimeout(5);
constexpr std::chrono::seconds kElectionTimeout(30);
// Clusters of format 1 are read as they are. Their workers cannot read this release's checkpoints.
constexpr std::uint32_t kConfigFormat = 2;
constexpr const char* kConfigKey = "config";

std::shared_ptr<Broker> connect(const ClusterOptions& options, Duration timeout) {
  return retry_for(std::min<Duration>(timeout, kConnectTimeout),
                   [&options] { return std::make_shared<NatsBroker>(options.broker); });
}

/// Returns false if there is none yet.
bool read_config(Cluster& cluster) {
  const std::optional<KeyEntry> entry = cluster.broker->get(cluster.names.bucket(), kConfigKey);
  if (!entry) return false;
  v1::ClusterConfig& config = cluster.config;
  const bool parsed = config.ParseFromString(entry->value);
  if (parsed && config.format() > kConfigFormat) {
    throw InputError(fmt::format("the cluster '{}' is from a later release: it has format version "
                                 "{}, and this tauline reads up to {}",
                                 cluster.names.cluster(), config.format(), kConfigFormat),
                     InputError::Code::kLaterVersion);
  }
  if (!parsed || config.format() == 0 || config.partitions() == 0 ||
      config.partitions() > kMostPartitions) {
    throw InputError(
        fmt::format("the key {} of the bucket {} is damaged", kConfigKey, cluster.names.bucket()),
        InputError::Code::kDamaged);
  }
  return true;
}

/// Waits for the config, as the first worker may have been started at about the same time.
void await_creation(Cluster& cluster, Duration timeout) {
  const auto is_created = [&cluster] { return read_config(cluster); };
  const auto has_begun = [&cluster] {
    return cluster.broker->state_of(cluster.names.checkpoint_stream()).has_value();
  };
  const auto start = SteadyClock::now();
  std::optional<SteadyClock::time_point> first_answer;
  while (!retry_for(timeout, is_created)) {
    if (!first_answer) first_answer = SteadyClock::now();
    // Brokers that have only just come back may not know their streams yet.
    const bool recovering = *first_answer - start >= kRetryPause;
    const Duration wait =
        recovering || retry_for(timeout, has_begun) ? kElectionTimeout : kCreationTimeout;
    if (SteadyClock::now() - *first_answer >= std::min(timeout, wait)) {
      throw InputError(
          fmt::format("there is no cluster '{}' yet; start a worker first, with `tauline serve "
                      "--nats URL --y COL`",
                      cluster.names.cluster()));
    }
    std::this_thread::sleep_for(kRetryPause);
  }
}

void create(Cluster& cluster, const ClusterOptions& options, const Model& model,
            const v1::Dialect& dialect) {
  v1::ClusterConfig config;
  config.set_format(kConfigFormat);
  *config.mutable_model() = storage::stored(model);
  *config.mutable_dialect() = dialect;
  config.set_partitions(options.partitions.value_or(kDefaultPartitions));
  config.set_spread(options.spread);
  config.set_backlog(options.backlog.value_or(kDefaultBacklog));
  config.set_replicas(options.replicas.value_or(kDefaultReplicas));
  const Names& names = cluster.names;
  try {
    cluster.broker->add_stream(names.checkpoint_stream(), names.all_checkpoints(), 0,
                               config.replicas());
  } catch (const BrokerError& error) {
    if (error.cause() != BrokerError::Cause::kNotClustered) throw;
    if (options.replicas)
      throw std::invalid_argument("--replicas: this NATS server is not part of a cluster");
    log_line("this NATS server is not part of a cluster, so nothing is replicated");
    config.set_replicas(1);
    cluster.broker->add_stream(names.checkpoint_stream(), names.all_checkpoints(), 0, 1);
  }
  cluster.broker->add_bucket(names.bucket(), config.replicas());
  // The streams come first: settings that the broker has no room for must not be fixed for good.
  for (std::uint32_t p = 0; p < config.partitions(); ++p) {
    cluster.broker->add_stream(names.records_stream(p), names.records(p), config.backlog(),
                               config.replicas());
  }
  static_cast<void>(
      cluster.broker->compare_and_swap(names.bucket(), kConfigKey, config.SerializeAsString(), 0));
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
  if (const std::string found = difference(shared, *own); !found.empty())
    refuse("another model: " + found);
  // Every worker must reject the same keys.
  if (own->max_keys != shared.max_keys) refuse(fmt::format("--max-keys {}", shared.max_keys));
}

/// Connects only once the flags are known to be valid.
Cluster join_through(const std::function<std::shared_ptr<Broker>()>& open_broker,
                     const ClusterOptions& options, const Model& model,
                     const v1::Dialect& dialect) {
  std::optional<Model> own;
  if (model != Model{.time_zone = model.time_zone}) own = Plan(model).model;
  Names names(options.name);
  Cluster cluster{open_broker(), std::move(names), {}};
  if (own) {
    retry_for(kElectionTimeout, [&] {
      if (!read_config(cluster)) create(cluster, options, *own, dialect);
    });
  } else {
    await_creation(cluster, kElectionTimeout);
  }
  require_agreement(cluster, options, own);
  return cluster;
}

}  // namespace

Model Cluster::model() const { return storage::restored(config.model()); }

Cluster Cluster::find(const ClusterOptions& options, Duration timeout) {
  Names names(options.name);
  Cluster cluster{connect(options, timeout), std::move(names), {}};
  await_creation(cluster, timeout);
  return cluster;
}

Cluster Cluster::join(const ClusterOptions& options, const Model& model,
                      const v1::Dialect& dialect) {
  return join_through([&options] { return connect(options, kConnectTimeout); }, options, model,
                      dialect);
}

Cluster Cluster::join(std::shared_ptr<Broker> broker, const ClusterOptions& options,
                      const Model& model, const v1::Dialect& dialect) {
  return join_through([&broker] { return std::move(broker); }, options, model, dialect);
}

}  // namespace tauline::cluster
