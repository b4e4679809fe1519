#include "backend/cluster/queries.hpp"

#include <absl/strings/str_join.h>

#include <ranges>
#include <set>

#include "backend/cluster/chunked_messages.hpp"
#include "backend/cluster/retry.hpp"
#include "formula/key.hpp"

namespace tauline::cluster {
namespace {

// Since the last result. Fitting the baselines of many keys takes a while.
constexpr milliseconds kQueryTimeout(3000);
constexpr milliseconds kBaselineTimeout(120'000);

using QueryResults = std::map<std::uint32_t, v1::QueryResult>;

/// Leaves out the partitions whose workers are silent.
QueryResults ask(const Cluster& cluster, const ClusterView& view, v1::Query query,
                 const std::function<bool(std::uint32_t)>& wanted) {
  std::map<std::uint32_t, std::string> awaited;  // The worker of each partition.
  const v1::Snapshot totals = view.totals();
  for (const v1::Partition& partition : totals.partitions()) {
    if (partition.stale() || !wanted(partition.number())) continue;
    query.add_partitions(partition.number());
    awaited[partition.number()] = partition.worker();
  }
  const auto may_still_answer = [&awaited](const v1::Partition& partition) {
    const auto found = awaited.find(partition.number());
    return found != awaited.end() && found->second == partition.worker() && !partition.stale();
  };
  const milliseconds timeout =
      query.has_predictions() && !query.next() ? kBaselineTimeout : kQueryTimeout;
  QueryResults results;
  if (query.partitions().empty()) return results;
  try {
    const std::string inbox = "_INBOX." + unique_name();
    ChunkedSubscription subscription(*cluster.broker, inbox);
    publish_chunked(*cluster.broker, cluster.names.queries(), query, inbox);
    auto deadline = SteadyClock::now() + timeout;
    while (SteadyClock::now() < deadline &&
           std::ranges::any_of(view.totals().partitions(), may_still_answer)) {
      v1::QueryResult result;
      if (!subscription.receive(result, kRetryPause)) continue;
      deadline = SteadyClock::now() + timeout;
      const std::uint32_t number = result.partition();
      awaited.erase(number);
      results[number] = std::move(result);
    }
  } catch (const BrokerError& error) {
    log_outage(error);
  }
  return results;
}

void set_unavailable(v1::Prediction& answer, std::uint32_t partition) {
  answer.set_code(v1::Prediction::UNAVAILABLE);
  answer.set_error(fmt::format("partition {} has no worker that answers", partition));
}

void combine_entries(const QueryResults& results, v1::Dashboard& whole) {
  std::vector<const v1::DashboardEntry*> entries;
  for (const v1::QueryResult& result : std::views::values(results)) {
    for (const v1::DashboardEntry& entry : result.dashboard().entries()) entries.push_back(&entry);
  }
  std::ranges::sort(entries, {}, [](const v1::DashboardEntry* entry) {
    return std::pair(-entry->abnormality(), std::string_view(entry->label()));
  });
  std::set<std::string_view> listed;
  for (const v1::DashboardEntry* entry : entries) {
    if (listed.size() < report::kMostDashboardEntries && listed.insert(entry->id()).second)
      *whole.add_entries() = *entry;
  }
}

void combine_ingest(const QueryResults& results, v1::Dashboard& whole) {
  std::map<double, v1::IngestSecond> seconds;
  for (const v1::QueryResult& result : std::views::values(results)) {
    for (const v1::IngestSecond& own : result.dashboard().ingest()) {
      v1::IngestSecond& sum = seconds[own.time()];
      sum.set_time(own.time());
      sum.set_accepted(sum.accepted() + own.accepted());
      sum.set_rejected(sum.rejected() + own.rejected());
    }
  }
  for (const v1::IngestSecond& second : std::views::values(seconds)) *whole.add_ingest() = second;
}

const v1::DashboardDetail* detail_of(const QueryResults& results, const std::string& id) {
  for (const v1::QueryResult& result : std::views::values(results)) {
    const auto& details = result.dashboard().details();
    const auto found = std::ranges::find(details, id, &v1::DashboardDetail::id);
    if (found != details.end()) return &*found;
  }
  return nullptr;
}

}  // namespace

v1::Predictions predict(const Cluster& cluster, const ClusterView& view, const v1::Frame& frame,
                        const Batch& questions, const PredictOptions& options) {
  // This finds each question's key or its error. In a spread cluster it is the whole answer.
  const Engine own = view.merged();
  v1::Predictions all = own.predict(questions, options);
  if (cluster.config.spread()) return all;
  std::map<std::uint32_t, std::vector<int>> indices;
  for (int i = 0; i < all.predictions_size(); ++i) {
    const v1::Prediction& prediction = all.predictions(i);
    if (prediction.code() != v1::Prediction::UNKNOWN_KEY) continue;
    std::vector<std::string> key;
    for (const std::string& column : own.model().by) key.push_back(prediction.key().at(column));
    indices[partition_of(absl::StrJoin(key, std::string(1, kKeySeparator)),
                         cluster.config.partitions())]
        .push_back(i);
  }
  v1::Query query;
  *query.mutable_predictions() = frame;
  query.set_next(options.next);
  query.set_curve(options.curve);
  if (options.limit) query.set_limit(*options.limit);
  if (!options.curve.empty() && all.predictions().empty()) {  // It asks about all keys.
    const QueryResults results = ask(cluster, view, query, [](std::uint32_t) { return true; });
    for (std::uint32_t partition = 0; partition < cluster.config.partitions(); ++partition) {
      results.contains(partition) ? all.MergeFrom(results.at(partition).predictions())
                                  : set_unavailable(*all.add_predictions(), partition);
    }
    return all;
  }
  QueryResults results = ask(cluster, view, std::move(query), [&indices](std::uint32_t partition) {
    return indices.contains(partition);
  });
  for (const auto& [partition, own_indices] : indices) {
    const v1::Predictions& found = results[partition].predictions();
    for (const int i : own_indices) {
      if (i < found.predictions_size()) {
        *all.mutable_predictions(i) = found.predictions(i);
      } else {
        set_unavailable(*all.mutable_predictions(i), partition);
      }
    }
  }
  return all;
}

v1::Dashboard dashboard(const Cluster& cluster, const ClusterView& view,
                        const report::DashboardQuery& wanted) {
  v1::Query query;
  query.mutable_dashboard()->set_search(wanted.search);
  query.mutable_dashboard()->set_chosen(wanted.chosen);
  const v1::Snapshot totals = view.totals();
  const QueryResults results =
      ask(cluster, view, std::move(query), [](std::uint32_t) { return true; });
  v1::Dashboard listed;
  combine_entries(results, listed);
  const v1::DashboardDetail* detail = detail_of(results, wanted.chosen);
  if (detail == nullptr && !listed.entries().empty())
    detail = detail_of(results, listed.entries(0).id());

  v1::Dashboard whole =
      report::DashboardView(view.merged(),
                            {wanted.search, detail != nullptr ? detail->id() : wanted.chosen})
          .finish();
  *whole.mutable_totals() = totals;
  if (!listed.entries().empty()) whole.mutable_entries()->Swap(listed.mutable_entries());
  combine_ingest(results, whole);
  if (cluster.config.spread()) {
    // The estimates cover all partitions, but the recent records come from one.
    if (detail != nullptr && !whole.details().empty() &&
        whole.details(0).series().terms_size() == detail->series().terms_size()) {
      *whole.mutable_details(0)->mutable_observations() = detail->observations();
    }
    return whole;
  }
  for (const v1::QueryResult& result : std::views::values(results))
    whole.set_matches(whole.matches() + result.dashboard().matches());
  if (detail != nullptr) *whole.add_details() = *detail;
  return whole;
}

}  // namespace tauline::cluster
