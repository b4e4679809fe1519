#include "backend/cluster/lease.hpp"

#include "tauline/error.hpp"

namespace tauline::cluster {

Lease::Lease(const Cluster& cluster, std::uint32_t partition)
    : cluster_(&cluster), partition_(partition) {
  const std::optional<KeyEntry> entry = cluster.broker->get(cluster.names.bucket(), key());
  if (!entry) return;
  if (!record_.ParseFromString(entry->value))
    throw InputError(
        "the key " + key() + " of the bucket " + cluster.names.bucket() + " is damaged",
        InputError::Code::kDamaged);
  revision_ = entry->revision;
}

bool Lease::replace(const v1::Lease& wanted) {
  const auto revision = cluster_->broker->compare_and_swap(cluster_->names.bucket(), key(),
                                                           wanted.SerializeAsString(), revision_);
  if (!revision) return false;
  record_ = wanted;
  revision_ = *revision;
  return true;
}

bool Lease::take(const std::string& worker) {
  v1::Lease wanted = record_;
  wanted.set_worker(worker);
  wanted.set_epoch(record_.epoch() + 1);
  return replace(wanted);
}

void Lease::update(const std::function<void(v1::Lease&)>& change) {
  while (true) {
    v1::Lease wanted = record_;
    change(wanted);
    if (replace(wanted)) return;
    const Lease current(*cluster_, partition_);
    if (current.record_.epoch() > record_.epoch()) throw Fenced();
    if (current.revision_ <= revision_)
      throw BrokerError("NATS: the lease of partition " + std::to_string(partition_) +
                        " was out of date");
    // An earlier change of this holder's took effect, but its acknowledgement was lost.
    *this = current;
  }
}

std::string Lease::read_checkpoint(Broker& broker) const {
  std::string state;
  for (const std::uint64_t chunk : record_.chunks())
    state += broker.fetch(cluster_->names.checkpoint_stream(), chunk).data;
  return state;
}

void Lease::write_checkpoint(Broker& broker, std::string_view state, const v1::Progress& progress) {
  const Names& names = cluster_->names;
  std::vector<std::uint64_t> chunks;
  for (std::size_t first = 0, size = broker.max_payload(); first < state.size(); first += size) {
    chunks.push_back(broker.store(names.checkpoints(partition_), state.substr(first, size)));
  }
  update([&](v1::Lease& lease) {
    lease.mutable_chunks()->Assign(chunks.begin(), chunks.end());
    *lease.mutable_progress() = progress;
  });
  // Safe however late this runs: any later checkpoint is further on in the stream.
  broker.purge(names.checkpoint_stream(), chunks.front(), names.checkpoints(partition_));
}

}  // namespace tauline::cluster
