#include "backend/cluster/cluster_view.hpp"

#include "backend/cluster/chunked_messages.hpp"
#include "backend/cluster/retry.hpp"
#include "report/snapshot.hpp"
#include "storage/state_file.hpp"

namespace tauline::cluster {
namespace {

bool comes_before(const v1::Snapshot& totals, const v1::Series& a, const v1::Series& b) {
  for (const std::string& column : totals.by()) {
    if (const int order = a.key().at(column).compare(b.key().at(column)); order != 0)
      return order < 0;
  }
  return false;  // The windows of a key come from one partition, in order.
}

/// Whether a new worker has yet to reach what was shown, so that its counts would be a step back. A
/// stream that ends before that has been replaced.
bool is_catching_up(const v1::Partition& status, const v1::Partition& shown) {
  return status.sequence() < shown.sequence() &&
         status.sequence() + status.pending_messages() >= shown.sequence();
}

}  // namespace

ClusterView::ClusterView(const Cluster& cluster, const backend::BackendOptions& options,
                         const backend::FailureHandler& failed)
    : cluster_(&cluster),
      empty_(options.model, options.engine),
      entries_(cluster.config.partitions()),
      receiving_(retrying_thread(
          failed, [this, subscription = std::make_shared<ChunkedSubscription>(
                             *cluster.broker, cluster.names.reports())](const std::stop_token&) {
            v1::PartitionReport report;
            if (subscription->receive(report, kRetryPause) &&
                report.status().number() < entries_.size())
              store(std::move(report));
          })) {}

std::shared_ptr<const ClusterView::Content> ClusterView::parse(
    const v1::PartitionReport& report) const {
  auto content = std::make_shared<Content>();
  content->version = report.version();
  v1::Snapshot& snapshot = content->results.totals;
  if (cluster_->config.spread()) {
    content->state = storage::state_from_bytes(report.content(), "a partition's report", {}).engine;
    snapshot = report::totals_of(*content->state);
  } else if (!snapshot.ParseFromString(report.content())) {
    return nullptr;
  }
  for (v1::Series& series : *snapshot.mutable_series())
    content->results.series.push_back(std::make_shared<v1::Series>(std::move(series)));
  snapshot.clear_series();
  return content;
}

void ClusterView::store(v1::PartitionReport report) {
  const std::uint32_t number = report.status().number();
  const Entry& before = entries_[number];  // No lock: only this thread writes it.
  if (report.epoch() < before.report.epoch() ||
      is_catching_up(report.status(), before.report.status()))
    return;
  std::shared_ptr<const Content> content = report.has_content() ? parse(report) : before.content;
  if (!content || content->version != report.version()) {
    v1::Query query;
    query.add_partitions(number);
    query.set_content(true);
    return publish_chunked(*cluster_->broker, cluster_->names.queries(), query);
  }
  // clear_content() would keep the memory.
  const std::unique_ptr<std::string> discarded(report.release_content());
  const std::scoped_lock lock(mutex_);
  entries_[number] = {std::move(report), std::move(content), SteadyClock::now()};
}

std::vector<ClusterView::Entry> ClusterView::entries() const {
  const std::scoped_lock lock(mutex_);
  return entries_;
}

v1::Snapshot ClusterView::totals_of(const std::vector<Entry>& all) const {
  v1::Snapshot totals = report::totals_of(empty_);
  for (const auto& [report, content, received_at] : all) {
    const auto number = static_cast<std::uint32_t>(totals.partitions_size());
    v1::Partition& status = *totals.add_partitions() = report.status();
    status.set_number(number);
    status.set_stale(status.stale() || !content ||
                     SteadyClock::now() - received_at > Duration(report.valid_for()));
    if (!content) continue;
    status.set_age_seconds(std::chrono::duration<double>(SteadyClock::now() - received_at).count());
    const v1::Snapshot& own = content->results.totals;
    totals.set_accepted(totals.accepted() + own.accepted());
    totals.set_rejected(totals.rejected() + own.rejected());
    totals.set_expired_keys(totals.expired_keys() + own.expired_keys());
    for (const auto& [reason, count] : own.rejected_by_reason())
      (*totals.mutable_rejected_by_reason())[reason] += count;
  }
  return totals;
}

Engine ClusterView::merge(std::vector<Entry>& all) const {
  Engine whole = empty_;
  std::optional<std::int64_t> idle_until;
  for (auto& [report, content, received_at] : all) {
    if (!content || !content->state || content->state->size() == 0) continue;
    try {
      whole.merge(*content->state);
      idle_until = std::min(idle_until.value_or(report.idle_until()), report.idle_until());
    } catch (const std::invalid_argument& error) {
      log_outage(BrokerError(
          fmt::format("partition {} is left out: {}", report.status().number(), error.what())));
      content.reset();
    }
  }
  if (idle_until) whole.idle_until(*idle_until);
  return whole;
}

v1::Snapshot ClusterView::totals() const { return totals_of(entries()); }

Engine ClusterView::merged() const {
  std::vector<Entry> all = entries();
  return merge(all);
}

report::Report ClusterView::report() const {
  const auto start = SteadyClock::now();
  std::vector<Entry> all = entries();
  report::Report report = report::Reporter().report(merge(all).now().view());
  report.totals = totals_of(all);
  for (const Entry& entry : all) {
    if (entry.content)
      std::ranges::copy(entry.content->results.series, std::back_inserter(report.series));
  }
  std::ranges::stable_sort(report.series, [&report](const auto& a, const auto& b) {
    return comes_before(report.totals, *a, *b);
  });
  report.seconds = std::chrono::duration<double>(SteadyClock::now() - start).count();
  return report;
}

}  // namespace tauline::cluster
