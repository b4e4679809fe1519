#include "cluster/inquiry.hpp"

#include <absl/strings/str_join.h>

#include <ranges>
#include <set>

#include "cluster/courier.hpp"
#include "cluster/retry.hpp"

namespace tauline::cluster {
namespace {

constexpr milliseconds kPatience(3000);  // Since the last answer.

using Answers = std::map<std::uint32_t, v1::Answer>;

Answers ask(const Cluster& cluster, const v1::Snapshot& totals, v1::Question question,
            const std::function<bool(std::uint32_t)>& wanted) {
  for (const v1::Partition& partition : totals.partitions()) {
    if (!partition.stale() && wanted(partition.number()))
      question.add_partitions(partition.number());
  }
  Answers answers;
  if (question.partitions().empty()) return answers;
  try {
    const std::string inbox = "_INBOX." + unique_name();
    Mailbox mailbox(cluster.broker, inbox);
    post(cluster.broker, cluster.names.questions(), question, inbox);
    auto deadline = SteadyClock::now() + kPatience;
    while (std::ssize(answers) < question.partitions_size() && SteadyClock::now() < deadline) {
      v1::Answer answer;
      if (!mailbox.receive(answer, kRetryPause)) continue;
      deadline = SteadyClock::now() + kPatience;
      const std::uint32_t number = answer.partition();
      answers[number] = std::move(answer);
    }
  } catch (const BrokerError& error) {
    complain(error);
  }
  return answers;
}

void combine_entries(const Answers& answers, v1::Dashboard& whole) {
  std::vector<const v1::DashboardEntry*> entries;
  for (const v1::Answer& answer : std::views::values(answers)) {
    for (const v1::DashboardEntry& entry : answer.dashboard().entries()) entries.push_back(&entry);
  }
  std::ranges::sort(entries, {}, [](const v1::DashboardEntry* entry) {
    return std::pair(-entry->abnormality(), std::string_view(entry->label()));
  });
  std::set<std::string_view> listed;
  for (const v1::DashboardEntry* entry : entries) {
    if (listed.size() < model::kMostDashboardEntries && listed.insert(entry->id()).second)
      *whole.add_entries() = *entry;
  }
}

void combine_ingest(const Answers& answers, v1::Dashboard& whole) {
  std::map<double, v1::IngestSecond> seconds;
  for (const v1::Answer& answer : std::views::values(answers)) {
    for (const v1::IngestSecond& own : answer.dashboard().ingest()) {
      v1::IngestSecond& sum = seconds[own.time()];
      sum.set_time(own.time());
      sum.set_accepted(sum.accepted() + own.accepted());
      sum.set_rejected(sum.rejected() + own.rejected());
    }
  }
  for (const v1::IngestSecond& second : std::views::values(seconds)) *whole.add_ingest() = second;
}

const v1::DashboardDetail* detail_of(const Answers& answers, const std::string& id) {
  for (const v1::Answer& answer : std::views::values(answers)) {
    const auto& details = answer.dashboard().details();
    const auto found = std::ranges::find(details, id, &v1::DashboardDetail::id);
    if (found != details.end()) return &*found;
  }
  return nullptr;
}

}  // namespace

v1::Predictions predict(const Cluster& cluster, const Board& board, const v1::Frame& frame,
                        const Batch& questions) {
  // This finds the keys, and what is wrong with any question. In a spread cluster it is the answer.
  const model::Pipeline own = board.merged();
  v1::Predictions all = own.predict(questions);
  if (cluster.config.spread()) return all;
  std::map<std::uint32_t, std::vector<int>> places;
  for (int i = 0; i < all.predictions_size(); ++i) {
    const v1::Prediction& prediction = all.predictions(i);
    if (prediction.error() != model::kUnknownKey) continue;
    std::vector<std::string> key;
    for (const std::string& column : own.plan().model.by)
      key.push_back(prediction.key().at(column));
    places[partition_of(absl::StrJoin(key, std::string(1, model::kKeySeparator)),
                        cluster.config.partitions())]
        .push_back(i);
  }
  v1::Question question;
  *question.mutable_predictions() = frame;
  Answers answers = ask(cluster, board.totals(), std::move(question),
                        [&places](std::uint32_t partition) { return places.contains(partition); });
  for (const auto& [partition, own_places] : places) {
    const v1::Predictions& found = answers[partition].predictions();
    for (const int i : own_places) {
      if (i < found.predictions_size()) {
        *all.mutable_predictions(i) = found.predictions(i);
      } else {
        all.mutable_predictions(i)->set_error(
            fmt::format("this key's partition, {}, has no worker that answers", partition));
      }
    }
  }
  return all;
}

v1::Dashboard dashboard(const Cluster& cluster, const Board& board,
                        const model::DashboardQuery& query) {
  v1::Question question;
  question.mutable_dashboard()->set_search(query.search);
  question.mutable_dashboard()->set_chosen(query.chosen);
  const v1::Snapshot totals = board.totals();
  const Answers answers =
      ask(cluster, totals, std::move(question), [](std::uint32_t) { return true; });
  v1::Dashboard listed;
  combine_entries(answers, listed);
  const v1::DashboardDetail* detail = detail_of(answers, query.chosen);
  if (detail == nullptr && !listed.entries().empty())
    detail = detail_of(answers, listed.entries(0).id());

  v1::Dashboard whole =
      model::Overview(board.merged(),
                      {query.search, detail != nullptr ? detail->id() : query.chosen})
          .finish();
  *whole.mutable_totals() = totals;
  if (!listed.entries().empty()) whole.mutable_entries()->Swap(listed.mutable_entries());
  combine_ingest(answers, whole);
  if (cluster.config.spread()) {
    // The estimates are of all partitions, and the records of one.
    if (detail != nullptr && !whole.details().empty() &&
        whole.details(0).series().terms_size() == detail->series().terms_size()) {
      *whole.mutable_details(0)->mutable_observations() = detail->observations();
    }
    return whole;
  }
  for (const v1::Answer& answer : std::views::values(answers))
    whole.set_matches(whole.matches() + answer.dashboard().matches());
  if (detail != nullptr) *whole.add_details() = *detail;
  return whole;
}

}  // namespace tauline::cluster
