#include "net/publisher.hpp"

#include <netinet/tcp.h>

#include "formats/wire.hpp"

namespace tauline::net {
namespace {

/// A delimited Snapshot. Messages joined end to end are one message, so no series is copied.
std::string encode(const model::Report& report, bool last) {
  v1::Snapshot totals = report.totals;
  totals.set_last(last);
  std::string body;
  formats::append_message(totals, body);
  constexpr unsigned kLengthDelimited = 2;
  for (const auto& series : report.series) {
    formats::append_varint((unsigned{v1::Snapshot::kSeriesFieldNumber} << 3U) | kLengthDelimited,
                           body);
    formats::append_delimited(*series, body);
  }
  std::string length;
  formats::append_varint(body.size(), length);
  return length + body;
}

}  // namespace

class Publisher::Subscriber : public Session {
 public:
  Subscriber(Tcp::socket connection, Publisher& publisher)
      : Session(std::move(connection)), publisher_(&publisher), sent_(publisher.started_) {
    // Keeps stale snapshots from queueing in the kernel.
    const int unsent_bytes = 16 << 10;
    ::setsockopt(socket().native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_bytes,
                 sizeof unsent_bytes);
    // One that comes after the last snapshot was begun can only have that.
    if (publisher.stopping_ && sent_ > 0) --sent_;
    ++publisher.subscribers_;
    publisher.wanted_now_ = true;
    publisher.timer_.cancel();
  }

  Task run() override {
    while (socket().is_open()) {
      if (publisher_->published_ > sent_ && publisher_->newest_) {
        sent_ = publisher_->published_;
        const std::shared_ptr<const std::string> bytes = publisher_->newest_;
        const auto [error, size] =
            co_await asio::async_write(socket(), asio::buffer(*bytes), kNoThrow);
        if (error) break;
      } else if (publisher_->finished_) {
        break;
      } else {
        co_await publisher_->changed_.wait();
      }
    }
    --publisher_->subscribers_;
  }

  void drain() override {}

 private:
  Publisher* publisher_;
  std::uint64_t sent_;
};

Publisher::Publisher(const asio::any_io_executor& executor, Station& station, Duration interval)
    : executor_(executor),
      station_(&station),
      interval_(interval),
      timer_(executor),
      changed_(executor) {
  spawn(executor_, run());
}

std::shared_ptr<Session> Publisher::subscribe(Tcp::socket socket) {
  return std::make_shared<Subscriber>(std::move(socket), *this);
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
  station_->report([this, number, last, executor = executor_](const auto& report) {
    auto bytes = report ? std::make_shared<const std::string>(encode(*report, last)) : nullptr;
    asio::post(executor, [this, number, bytes = std::move(bytes)] {
      newest_ = bytes;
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

}  // namespace tauline::net
