#include "cluster/herald.hpp"

#include <future>

#include "cluster/courier.hpp"
#include "cluster/retry.hpp"
#include "formats/report_bytes.hpp"
#include "tauline/error.hpp"

namespace tauline::cluster {
namespace {

constexpr std::chrono::seconds kGrace(2);

/// Calls `start` with a handler, and waits for what that is given.
template <class Result>
std::optional<Result> wait_for(const auto& start) {
  const auto promise = std::make_shared<std::promise<std::optional<Result>>>();
  start([promise](std::optional<Result> result) { promise->set_value(std::move(result)); });
  return promise->get_future().get();
}

}  // namespace

Herald::Herald(const Cluster& cluster, const Keeper& keeper, Duration interval,
               const FailureHandler& failed)
    : cluster_(&cluster),
      keeper_(&keeper),
      interval_(interval),
      announcing_(
          steady_thread(failed, [this](const std::stop_token& stop) { pause(stop, announce()); })),
      answering_(steady_thread(
          failed, [this, mailbox = std::make_shared<Mailbox>(
                             cluster.broker, cluster.names.questions())](const std::stop_token&) {
            v1::Question question;
            if (const auto reply = mailbox->receive(question, kRetryPause))
              answer(question, *reply);
          })) {}

void Herald::fill(net::LocalStation& station, v1::Bulletin& bulletin) const {
  if (!cluster_->config.spread()) {
    const auto report =
        wait_for<model::Report>([&](const auto& handler) { station.report(handler); });
    if (report) bulletin.set_content(formats::to_bytes(*report));
  } else if (const auto held = station.hold().get()) {
    bulletin.set_content(storage::state_to_bytes(held->pipeline, {}));
    bulletin.set_idle_until(held->pipeline.idle_time());
  }
}

Duration Herald::announce() {
  const auto start = SteadyClock::now();
  // All at once, as each waits its turn behind the partition's records.
  std::vector<std::future<v1::Bulletin>> bulletins;
  for (const std::shared_ptr<Partition>& partition : keeper_->held()) {
    bulletins.push_back(std::async(std::launch::async, [this, partition] {
      v1::Bulletin bulletin = partition->bulletin();
      const std::shared_ptr<net::LocalStation> station = partition->station();
      if (station && !partition->leaving() && bulletin.stream_created() != 0)
        fill(*station, bulletin);
      return bulletin;
    }));
  }
  for (std::future<v1::Bulletin>& coming : bulletins) {
    v1::Bulletin bulletin = coming.get();
    if (!bulletin.has_content()) continue;
    const Duration round = std::max<Duration>(last_round_, SteadyClock::now() - start);
    bulletin.set_valid_for((interval_ + (4 * round) + kGrace).count());
    bulletin.set_version(std::hash<std::string>()(bulletin.content()));
    {
      const std::scoped_lock lock(mutex_);
      if (std::exchange(sent_[bulletin.status().number()], bulletin.version()) ==
          bulletin.version())
        bulletin.clear_content();
    }
    post(cluster_->broker, cluster_->names.bulletins(), bulletin);
  }
  last_round_ = SteadyClock::now() - start;
  // Nobody may be watching, so solving gets half of the time at most.
  return std::max(interval_ - last_round_, last_round_);
}

void Herald::answer(const v1::Question& question, const std::string& reply) {
  for (const std::shared_ptr<Partition>& partition : keeper_->held()) {
    const std::shared_ptr<net::LocalStation> station = partition->station();
    if (!station || std::ranges::count(question.partitions(), partition->number()) == 0) continue;
    if (question.content()) {
      const std::scoped_lock lock(mutex_);
      sent_.erase(partition->number());
    }
    if (reply.empty()) continue;
    v1::Answer answer;
    answer.set_partition(partition->number());
    if (question.has_dashboard()) {
      auto found = wait_for<v1::Dashboard>([&](const auto& handler) {
        station->dashboard({question.dashboard().search(), question.dashboard().chosen()}, handler);
      });
      if (!found) continue;
      *answer.mutable_dashboard() = *std::move(found);
    } else {
      try {
        auto found = wait_for<v1::Predictions>(
            [&](const auto& handler) { station->predict(question.predictions(), handler); });
        if (!found) continue;
        *answer.mutable_predictions() = *std::move(found);
      } catch (const InputError&) {
        continue;  // Whoever asks has checked it, and told its user.
      }
    }
    post(cluster_->broker, reply, answer);
  }
}

}  // namespace tauline::cluster
