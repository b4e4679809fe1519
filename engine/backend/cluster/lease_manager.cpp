#include "backend/cluster/lease_manager.hpp"

#include <boost/asio/ip/host_name.hpp>
#include <ranges>

#include "backend/cluster/retry.hpp"
#include "util/log.hpp"
#include "util/text.hpp"

namespace tauline::cluster {
namespace {

constexpr milliseconds kRebalanceInterval(400);
constexpr milliseconds kLeaseTime(4000);
constexpr std::string_view kWorkerPrefix = "worker.";
// The heartbeat of a worker that serves a dashboard, for which all partitions keep recent records.
constexpr std::string_view kDashboard = "dashboard";

std::string new_worker_name() {
  std::string host = boost::asio::ip::host_name();
  std::ranges::replace_if(host, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return fmt::format("{}-{}-{}", host, ::getpid(), unique_name().substr(0, 8));
}

std::string heartbeat_key(const std::string& worker) { return std::string(kWorkerPrefix) + worker; }

}  // namespace

LeaseManager::LeaseManager(const Cluster& cluster, backend::BackendOptions options,
                           FailureHandler failed)
    : cluster_(&cluster),
      options_(std::move(options)),
      failed_(std::move(failed)),
      name_(new_worker_name()),
      has_dashboard_(options_.engine.history),
      thread_(retrying_thread(failed_, [this](const std::stop_token& stop) {
        rebalance();
        pause(stop, kRebalanceInterval);
      })) {}

LeaseManager::~LeaseManager() {
  thread_ = {};
  for (const auto& partition : std::views::values(held_)) partition->leave();
  try {
    // Heartbeats go on meanwhile, or the lease could be lost during a long checkpoint.
    const auto leaving = [](const auto& partition) { return !partition->ended(); };
    for (auto last = SteadyClock::now(); std::ranges::any_of(std::views::values(held_), leaving);) {
      std::this_thread::sleep_for(milliseconds(10));
      if (SteadyClock::now() - last < kRebalanceInterval) continue;
      send_heartbeat();
      last = SteadyClock::now();
    }
    const auto entry = cluster_->broker->get(cluster_->names.bucket(), heartbeat_key(name_));
    if (entry)
      cluster_->broker->remove(cluster_->names.bucket(), heartbeat_key(name_), entry->revision);
  } catch (const std::exception& error) {
    log_line("{}; the other workers will notice that this one is gone", error.what());
  }
}

std::vector<std::shared_ptr<Partition>> LeaseManager::held() const {
  const std::scoped_lock lock(mutex_);
  const auto partitions = std::views::values(held_);
  return {partitions.begin(), partitions.end()};
}

void LeaseManager::send_heartbeat() const {
  cluster_->broker->put(cluster_->names.bucket(), heartbeat_key(name_),
                        has_dashboard_ ? kDashboard : "");
}

std::vector<std::string> LeaseManager::live_workers() {
  const std::string bucket = cluster_->names.bucket();
  std::map<std::string, Heartbeat> heartbeats;
  const auto start = SteadyClock::now();
  for (const std::string& key : cluster_->broker->keys(bucket, std::string(kWorkerPrefix))) {
    const std::optional<KeyEntry> entry = cluster_->broker->get(bucket, key);
    if (!entry) continue;
    heartbeats[key.substr(kWorkerPrefix.size())] = {entry->revision, SteadyClock::now()};
    options_.engine.history = options_.engine.history || entry->value == kDashboard;
  }
  // If this worker was cut off from the broker, the others may have been too.
  if (SteadyClock::now() - std::exchange(last_round_, SteadyClock::now()) > kLeaseTime / 2)
    heartbeats_.clear();
  heartbeats[name_] = {0, SteadyClock::now()};
  std::vector<std::string> live;
  for (auto& [worker, heartbeat] : heartbeats) {
    const auto before = heartbeats_.find(worker);
    if (worker != name_ && before != heartbeats_.end() &&
        before->second.revision == heartbeat.revision)
      heartbeat = before->second;
    if (start - heartbeat.changed < kLeaseTime) {
      live.push_back(worker);
    } else {
      log_line("the worker {} has gone silent", printable(worker));
      cluster_->broker->remove(bucket, heartbeat_key(worker), heartbeat.revision);
    }
  }
  heartbeats_ = std::move(heartbeats);
  return live;
}

void LeaseManager::rebalance() {
  send_heartbeat();
  // Leases first: a worker has its key before it takes any, so every live holder is then listed.
  std::vector<Lease> leases;
  leases.reserve(cluster_->config.partitions());
  while (leases.size() < cluster_->config.partitions())
    leases.emplace_back(*cluster_, leases.size());
  const std::vector<std::string> workers = live_workers();
  const auto rank = static_cast<std::size_t>(std::ranges::find(workers, name_) - workers.begin());
  const std::size_t share =
      (leases.size() / workers.size()) + (rank < leases.size() % workers.size() ? 1 : 0);
  release_surplus(leases, share);
  for (const std::shared_ptr<Partition>& partition : held()) {
    if (const auto backend = partition->backend(); backend && options_.engine.history)
      backend->keep_history();
  }
  acquire_share(leases, workers, share);
}

void LeaseManager::release_surplus(const std::vector<Lease>& leases, std::size_t share) {
  std::size_t kept = 0;
  for (const std::shared_ptr<Partition>& partition : held()) {
    if (partition->ended()) {
      const std::scoped_lock lock(mutex_);
      held_.erase(partition->number());
    } else if (leases[partition->number()].record().epoch() > partition->epoch()) {
      partition->abandon();
    } else if (!partition->leaving() && ++kept > share) {
      log_line("handing partition {} over", partition->number());
      partition->leave();
    }
  }
}

void LeaseManager::acquire_share(std::vector<Lease>& leases,
                                 const std::vector<std::string>& workers, std::size_t share) {
  std::vector<std::uint32_t> taken;
  // Workers start at different partitions, so that they seldom compete for a lease.
  std::ranges::rotate(leases, leases.begin() + partition_of(name_, cluster_->config.partitions()));
  for (Lease& lease : leases) {
    const std::uint32_t number = lease.partition();
    const std::string holder = lease.record().worker();
    const bool free = holder == name_ || !std::ranges::binary_search(workers, holder);
    if (held_.size() >= share || !free || held_.contains(number) || !lease.take(name_)) continue;
    backend::BackendOptions options = options_;
    // The worker's threads are divided among its partitions.
    options.engine.threads = (options.engine.threads + share - 1) / share;
    auto partition = std::make_shared<Partition>(*cluster_, std::move(options), lease, failed_);
    taken.push_back(number);
    const std::scoped_lock lock(mutex_);
    held_[number] = std::move(partition);
  }
  std::ranges::sort(taken);
  if (!taken.empty())
    log_line("took partition{} {}", taken.size() > 1 ? "s" : "", fmt::join(taken, ", "));
  // After a lost acknowledgement a lease may name this worker, which has no room for it. No other
  // worker would take it.
  for (Lease& lease : leases) {
    if (!held_.contains(lease.partition()) && lease.record().worker() == name_)
      static_cast<void>(lease.take(""));
  }
}

}  // namespace tauline::cluster
