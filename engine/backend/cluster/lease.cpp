#include "backend/cluster/lease.hpp"

#include "tauline/error.hpp"

namespace tauline::cluster {

Lease::Lease(const Cluster& cluster, std::uint32_t partition)
    : cluster_(&cluster), partition_(partition) {
  const std::optional<KeyEntry> entry = cluster.broker.get(cluster.names.bucket(), key());
  if (!entry) return;
  if (!record_.ParseFromString(entry->value))
    throw InputError("the key " + key() + " of the bucket " + cluster.names.bucket() +
                     " is damaged");
  revision_ = entry->revision;
}

bool Lease::swap(const v1::Lease& wanted) {
  const auto revision =
      cluster_->broker.swap(cluster_->names.bucket(), key(), wanted.SerializeAsString(), revision_);
  if (!revision) return false;
  record_ = wanted;
  revision_ = *revision;
  return true;
}

bool Lease::take(const std::string& worker) {
  v1::Lease wanted = record_;
  wanted.set_worker(worker);
  wanted.set_epoch(record_.epoch() + 1);
  return swap(wanted);
}

void Lease::update(const std::function<void(v1::Lease&)>& change) {
  v1::Lease wanted = record_;
  change(wanted);
  if (swap(wanted)) return;
  // An earlier change of this holder's may have gone through without an answer.
  const Lease found(*cluster_, partition_);
  if (found.record_.epoch() > record_.epoch()) throw Fenced();
  if (found.revision_ > revision_) *this = found;
  throw BrokerError("NATS: the lease of partition " + std::to_string(partition_) +
                    " was out of date");
}

std::string Lease::read_checkpoint(const Broker& broker) const {
  std::string state;
  for (const std::uint64_t chunk : record_.chunks())
    state += broker.fetch(cluster_->names.checkpoint_stream(), chunk).data;
  return state;
}

void Lease::write_checkpoint(const Broker& broker, std::string_view state,
                             const v1::Progress& progress) {
  const Names& names = cluster_->names;
  std::vector<std::uint64_t> chunks;
  for (std::size_t first = 0, most = broker.most_bytes(); first < state.size(); first += most) {
    chunks.push_back(broker.store(names.checkpoints(partition_), state.substr(first, most)));
  }
  update([&](v1::Lease& lease) {
    lease.mutable_chunks()->Assign(chunks.begin(), chunks.end());
    *lease.mutable_progress() = progress;
  });
  // Safe however late this runs: any later checkpoint is further on in both streams.
  broker.purge(names.records_stream(partition_), progress.sequence() + 1);
  broker.purge(names.checkpoint_stream(), chunks.front(), names.checkpoints(partition_));
}

}  // namespace tauline::cluster
