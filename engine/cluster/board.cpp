#include "cluster/board.hpp"

#include "cluster/courier.hpp"
#include "cluster/retry.hpp"
#include "model/report.hpp"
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

}  // namespace

Board::Board(const Cluster& cluster, const net::StationOptions& options,
             const net::FailureHandler& failed)
    : cluster_(&cluster),
      empty_(options.model, options.engine),
      notices_(cluster.config.partitions()),
      listening_(steady_thread(failed, [this, mailbox = std::make_shared<Mailbox>(
                                                  cluster.broker, cluster.names.bulletins())](
                                           const std::stop_token&) {
        v1::Bulletin bulletin;
        if (mailbox->receive(bulletin, kRetryPause) && bulletin.status().number() < notices_.size())
          pin(std::move(bulletin));
      })) {}

std::shared_ptr<const Board::Content> Board::read(const v1::Bulletin& bulletin) const {
  auto content = std::make_shared<Content>();
  content->version = bulletin.version();
  v1::Snapshot& snapshot = content->report.totals;
  if (cluster_->config.spread()) {
    content->state = storage::state_from_bytes(bulletin.content(), "a partition's bulletin", {})
                         .engine.pipeline();
    snapshot = model::report_totals(content->state->empty_capture());
  } else if (!snapshot.ParseFromString(bulletin.content())) {
    return nullptr;
  }
  for (v1::Series& series : *snapshot.mutable_series())
    content->report.series.push_back(std::make_shared<v1::Series>(std::move(series)));
  snapshot.clear_series();
  return content;
}

void Board::pin(v1::Bulletin bulletin) {
  const std::uint32_t number = bulletin.status().number();
  // Only this thread changes it. Counts never go back: not for a worker that was paused, nor while
  // a new one catches up from the checkpoint.
  const Notice& before = notices_[number];
  const auto reached = [](const v1::Bulletin& b) {
    return std::pair(b.stream_created(), b.status().sequence());
  };
  if (bulletin.epoch() < before.bulletin.epoch() || reached(bulletin) < reached(before.bulletin))
    return;
  std::shared_ptr<const Content> content = bulletin.has_content() ? read(bulletin) : before.content;
  if (!content || content->version != bulletin.version()) {
    v1::Question question;
    question.add_partitions(number);
    question.set_content(true);
    return post(cluster_->broker, cluster_->names.questions(), question);
  }
  const std::unique_ptr<std::string> spent(bulletin.release_content());
  const std::scoped_lock lock(mutex_);
  notices_[number] = {std::move(bulletin), std::move(content), SteadyClock::now()};
}

std::vector<Board::Notice> Board::notices() const {
  const std::scoped_lock lock(mutex_);
  return notices_;
}

v1::Snapshot Board::totals_of(const std::vector<Notice>& all) const {
  v1::Snapshot totals = model::report_totals(empty_.empty_capture());
  for (const auto& [bulletin, content, heard] : all) {
    const auto number = static_cast<std::uint32_t>(totals.partitions_size());
    v1::Partition& status = *totals.add_partitions() = bulletin.status();
    status.set_number(number);
    status.set_stale(status.stale() || !content ||
                     SteadyClock::now() - heard > Duration(bulletin.valid_for()));
    if (!content) continue;
    status.set_age_seconds(std::chrono::duration<double>(SteadyClock::now() - heard).count());
    const v1::Snapshot& own = content->report.totals;
    totals.set_accepted(totals.accepted() + own.accepted());
    totals.set_rejected(totals.rejected() + own.rejected());
    totals.set_expired_keys(totals.expired_keys() + own.expired_keys());
    for (const auto& [reason, count] : own.rejected_by_reason())
      (*totals.mutable_rejected_by_reason())[reason] += count;
  }
  return totals;
}

model::Pipeline Board::merge(std::vector<Notice>& all) const {
  model::Pipeline whole = empty_;
  std::optional<std::int64_t> idle_until;
  for (auto& [bulletin, content, heard] : all) {
    if (!content || !content->state || content->state->series().empty()) continue;
    try {
      whole.merge(*content->state);
      idle_until = std::min(idle_until.value_or(bulletin.idle_until()), bulletin.idle_until());
    } catch (const std::invalid_argument& error) {
      complain(BrokerError(
          fmt::format("partition {} is left out: {}", bulletin.status().number(), error.what())));
      content.reset();
    }
  }
  if (idle_until) whole.idle_until(*idle_until);
  return whole;
}

v1::Snapshot Board::totals() const { return totals_of(notices()); }

model::Pipeline Board::merged() const {
  std::vector<Notice> all = notices();
  return merge(all);
}

model::Report Board::report() const {
  const auto start = SteadyClock::now();
  std::vector<Notice> all = notices();
  model::Report report = model::Reporter().report(merge(all).now().capture());
  report.totals = totals_of(all);
  for (const Notice& notice : all) {
    if (notice.content)
      std::ranges::copy(notice.content->report.series, std::back_inserter(report.series));
  }
  std::ranges::stable_sort(report.series, [&report](const auto& a, const auto& b) {
    return comes_before(report.totals, *a, *b);
  });
  report.seconds = std::chrono::duration<double>(SteadyClock::now() - start).count();
  return report;
}

}  // namespace tauline::cluster
