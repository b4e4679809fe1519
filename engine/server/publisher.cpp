#include "server/publisher.hpp"

#include <algorithm>

#include "backend/memory_budget.hpp"
#include "report/report_bytes.hpp"
#include "util/log.hpp"
#include "util/wire.hpp"

namespace tauline::server {
namespace {

constexpr std::chrono::seconds kWakeSubscribersEvery(5);
constexpr std::chrono::seconds kLongestQuietWait(10);
constexpr std::chrono::seconds kDeliveryStalledAfter(1);
constexpr std::uint64_t kMostHeldBytes = 128'000'000;
constexpr std::uint64_t kBytesPerSolvedSeries = 2500;

std::shared_ptr<Publisher::Publication> publication_of(std::optional<report::Report> report,
                                                       bool last, bool with_bytes) try {
  if (!report) return nullptr;
  report->totals.set_last(last);
  auto publication = std::make_shared<Publisher::Publication>();
  if (with_bytes || last) {
    publication->bytes = report::to_bytes(*report);
    std::string length;
    append_varint(publication->bytes.size(), length);
    publication->bytes.insert(0, length);
  }
  publication->report = std::make_shared<report::Report>(*std::move(report));
  return publication;
} catch (const std::bad_alloc&) {
  return nullptr;
}

}  // namespace

Publisher::Subscription::Subscription(Publisher& publisher, Form form)
    : publisher_(&publisher), form_(form), seen_(publisher.started_) {
  // One that comes after the last snapshot was begun can only have that.
  if (publisher.stopping_ && seen_ > 0) --seen_;
  ++publisher.subscribers_;
  if (form == Form::kBytes) ++publisher.wanting_bytes_;
  publisher.wanted_now_ = true;
  publisher.timer_.cancel();
}

Publisher::Subscription::~Subscription() {
  --publisher_->subscribers_;
  if (form_ == Form::kBytes) --publisher_->wanting_bytes_;
}

asio::awaitable<std::shared_ptr<const Publisher::Publication>> Publisher::Subscription::next() {
  while (!ready()) co_await publisher_->changed_.wait();
  if (publisher_->published_ <= seen_) co_return nullptr;
  seen_ = publisher_->published_;
  co_return publisher_->newest_;
}

asio::awaitable<std::shared_ptr<const Publisher::Publication>> Publisher::Subscription::first() {
  while (!ready() && (publisher_->published_ <= seen_ || publisher_->stopping_))
    co_await publisher_->changed_.wait();
  co_return publisher_->published_ > seen_ ? publisher_->newest_ : nullptr;
}

bool Publisher::Subscription::ready() const {
  return publisher_->finished_ || (publisher_->published_ > seen_ && publisher_->newest_);
}

asio::awaitable<bool> Publisher::Subscription::wait() {
  const SteadyTime deadline = std::chrono::steady_clock::now() + kLongestQuietWait;
  while (!ready() && std::chrono::steady_clock::now() < deadline)
    co_await publisher_->changed_.wait();
  co_return ready();
}

Publisher::Publisher(const asio::any_io_executor& executor, backend::Backend& backend,
                     Duration interval)
    : executor_(executor),
      backend_(&backend),
      interval_(interval),
      timer_(executor),
      changed_(executor) {
  spawn(executor_, run());
}

Task Publisher::run() {
  auto due = asio::steady_timer::time_point::max();
  while (!stopping_) {
    if (!wanted_now_) {
      const SteadyTime wake = std::chrono::steady_clock::now() + kWakeSubscribersEvery;
      timer_.expires_at(subscribers_ > 0 ? std::min(due, wake) : SteadyTime::max());
      co_await timer_.async_wait(kNoThrow);
    }
    if (stopping_ || subscribers_ == 0) {
      wanted_now_ = false;
      continue;
    }
    const auto now = std::chrono::steady_clock::now();
    if (!wanted_now_ && now < due) {
      changed_.notify();
      continue;
    }
    due = wanted_now_ || now - due > interval_ ? now + interval_ : due + interval_;
    wanted_now_ = false;
    co_await publish(false);
  }
}

Task Publisher::publish(bool last) {
  const std::uint64_t number = ++started_;
  backend_->report([this, number, last, with_bytes = wanting_bytes_ > 0,
                    executor = executor_](std::optional<report::Report> report) {
    asio::post(executor,
               [this, number, publication = publication_of(std::move(report), last, with_bytes)] {
                 if (publication) {
                   solved_ += publication->report->series.size() - publication->report->reused;
                   publication->solved = solved_;
                   publication->number = number;
                 }
                 newest_ = publication;
                 abort_stalled_deliveries();
                 published_ = number;
                 changed_.notify();
               });
  });
  while (published_ < number) co_await changed_.wait();
}

void Publisher::abort_stalled_deliveries() {
  const SteadyTime stalled_before = std::chrono::steady_clock::now() - kDeliveryStalledAfter;
  std::vector<Delivery*> stalled;
  for (Delivery* delivery : deliveries_) {
    if (delivery->started_ < stalled_before) stalled.push_back(delivery);
  }
  std::ranges::sort(stalled, std::greater(), [](const Delivery* delivery) {
    return std::tuple(delivery->hold_.number, delivery->hold_.series);
  });
  const std::uint64_t most =
      std::min(kMostHeldBytes, backend::MemoryBudget::of_process().budget() / 8);
  std::uint64_t held = 0;
  std::size_t aborted = 0;
  // A snapshot shares with the next newer one all the series that have not been solved since.
  std::uint64_t newer_solved = solved_;
  std::uint64_t counted = 0;  // The last publication whose bytes were counted.
  for (const Delivery* delivery : stalled) {
    const Hold& hold = delivery->hold_;
    const std::uint64_t changed = newer_solved - hold.solved;
    held += (std::min<std::uint64_t>(hold.series, changed) * kBytesPerSolvedSeries) +
            (hold.series * sizeof(std::shared_ptr<int>));
    if (hold.bytes > 0 && std::exchange(counted, hold.number) != hold.number) held += hold.bytes;
    newer_solved = hold.solved;
    if (held <= most || delivery == stalled.front()) continue;
    delivery->session_->abort();
    ++aborted;
  }
  if (aborted > 0) log_line("{} connections are closed for not reading their snapshots", aborted);
}

Task Publisher::finish() {
  stopping_ = true;
  timer_.cancel();
  while (published_ < started_) co_await changed_.wait();
  newest_.reset();
  if (subscribers_ > 0) co_await publish(true);
  finished_ = true;
  changed_.notify();
}

}  // namespace tauline::server
