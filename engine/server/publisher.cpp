#include "server/publisher.hpp"

#include "report/report_bytes.hpp"
#include "util/wire.hpp"

namespace tauline::server {
namespace {

std::shared_ptr<const Publisher::Publication> publication_of(std::optional<report::Report> report,
                                                             bool last, bool with_bytes) {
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
  while (publisher_->published_ <= seen_ || !publisher_->newest_) {
    if (publisher_->finished_) co_return nullptr;
    co_await publisher_->changed_.wait();
  }
  seen_ = publisher_->published_;
  co_return publisher_->newest_;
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
      timer_.expires_at(subscribers_ > 0 ? due : asio::steady_timer::time_point::max());
      co_await timer_.async_wait(kNoThrow);
    }
    if (stopping_ || subscribers_ == 0) {
      wanted_now_ = false;
      continue;
    }
    const auto now = std::chrono::steady_clock::now();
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
                 newest_ = publication;
                 published_ = number;
                 changed_.notify();
               });
  });
  while (published_ < number) co_await changed_.wait();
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
