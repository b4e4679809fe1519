#include "backend/cluster/partition_reporter.hpp"

#include <future>

#include "backend/cluster/chunked_messages.hpp"
#include "backend/cluster/retry.hpp"
#include "report/report_bytes.hpp"
#include "tauline/error.hpp"

namespace tauline::cluster {
namespace {

constexpr std::chrono::seconds kReportGrace(2);

/// Calls `start` with a handler, and returns what the handler is called with.
template <class Result>
std::optional<Result> wait_for(const auto& start) {
  const auto promise = std::make_shared<std::promise<std::optional<Result>>>();
  start([promise](std::optional<Result> result) { promise->set_value(std::move(result)); });
  return promise->get_future().get();
}

}  // namespace

PartitionReporter::PartitionReporter(const Cluster& cluster, const LeaseManager& leases,
                                     Duration interval, const FailureHandler& failed)
    : cluster_(&cluster),
      leases_(&leases),
      interval_(interval),
      reporting_(retrying_thread(
          failed, [this](const std::stop_token& stop) { pause(stop, publish_reports()); })),
      answering_(retrying_thread(
          failed, [this, subscription = std::make_shared<ChunkedSubscription>(
                             *cluster.broker, cluster.names.queries())](const std::stop_token&) {
            v1::Query query;
            if (const auto reply = subscription->receive(query, kRetryPause)) answer(query, *reply);
          })) {}

void PartitionReporter::add_content(backend::LocalBackend& backend,
                                    v1::PartitionReport& report) const {
  if (!cluster_->config.spread()) {
    const auto results =
        wait_for<report::Report>([&](const auto& handler) { backend.report(handler); });
    if (results) report.set_content(report::to_bytes(*results));
  } else if (const auto copy = backend.copy_state().get()) {
    report.set_content(storage::state_to_bytes(copy->engine, {}));
    report.set_idle_until(copy->engine.idle_time());
  }
}

Duration PartitionReporter::publish_reports() {
  const auto start = SteadyClock::now();
  // In parallel, as each queues behind the partition's records.
  std::vector<std::future<v1::PartitionReport>> reports;
  for (const std::shared_ptr<Partition>& partition : leases_->held()) {
    reports.push_back(std::async(std::launch::async, [this, partition] {
      std::optional<v1::PartitionReport> report = partition->report();
      const std::shared_ptr<backend::LocalBackend> backend = partition->backend();
      if (report && backend && !partition->leaving()) add_content(*backend, *report);
      return std::move(report).value_or(v1::PartitionReport());
    }));
  }
  for (std::future<v1::PartitionReport>& pending : reports) {
    v1::PartitionReport report = pending.get();
    if (!report.has_content()) continue;
    const Duration round = std::max<Duration>(last_round_, SteadyClock::now() - start);
    report.set_valid_for((interval_ + (4 * round) + kReportGrace).count());
    report.set_version(std::hash<std::string>()(report.content()));
    {
      const std::scoped_lock lock(mutex_);
      if (std::exchange(sent_versions_[report.status().number()], report.version()) ==
          report.version())
        report.clear_content();
    }
    publish_chunked(*cluster_->broker, cluster_->names.reports(), report);
  }
  last_round_ = SteadyClock::now() - start;
  // Reports are made whether or not anyone watches, so they get half of the time at most.
  return std::max(interval_ - last_round_, last_round_);
}

void PartitionReporter::answer(const v1::Query& query, const std::string& reply) {
  for (const std::shared_ptr<Partition>& partition : leases_->held()) {
    const std::shared_ptr<backend::LocalBackend> backend = partition->backend();
    if (!backend || std::ranges::count(query.partitions(), partition->number()) == 0) continue;
    if (query.content()) {
      const std::scoped_lock lock(mutex_);
      sent_versions_.erase(partition->number());
    }
    if (reply.empty()) continue;
    v1::QueryResult result;
    result.set_partition(partition->number());
    if (query.has_dashboard()) {
      auto found = wait_for<v1::Dashboard>([&](const auto& handler) {
        backend->dashboard({query.dashboard().search(), query.dashboard().chosen()}, handler);
      });
      if (!found) continue;
      *result.mutable_dashboard() = *std::move(found);
    } else {
      try {
        const PredictOptions options{
            query.next(), query.curve(),
            query.has_limit() ? std::optional(query.limit()) : std::nullopt};
        auto found = wait_for<v1::Predictions>(
            [&](const auto& handler) { backend->predict(query.predictions(), options, handler); });
        if (!found) continue;
        *result.mutable_predictions() = *std::move(found);
      } catch (const InputError&) {
        continue;  // The asking worker has found the same error, and reported it.
      }
    }
    publish_chunked(*cluster_->broker, reply, result);
  }
}

}  // namespace tauline::cluster
