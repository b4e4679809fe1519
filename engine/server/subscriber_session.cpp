#include "server/subscriber_session.hpp"

#include <netinet/tcp.h>

namespace tauline::server {
namespace {

class SubscriberSession : public Session {
 public:
  SubscriberSession(Stream connection, Publisher& publisher)
      : Session(std::move(connection)),
        publisher_(&publisher),
        subscription_(publisher, Publisher::Subscription::Form::kBytes) {
    limit_unsent_bytes(socket());
  }

  Task run() override {
    while (const auto publication = co_await subscription_.next()) {
      Publisher::Hold hold = Publisher::Hold::of(*publication, publication->report->series.size());
      hold.bytes = publication->bytes.size();
      // In pieces, which tells a slow reader from a stalled one.
      for (auto rest = asio::buffer(publication->bytes); rest.size() > 0;) {
        const Publisher::Delivery delivery(*publisher_, hold, *this);
        const auto [error, size] = co_await stream().async_write_some(rest, kNoThrow);
        if (error) co_return;
        rest += size;
      }
    }
  }

  void drain() override {}

 private:
  Publisher* publisher_;
  Publisher::Subscription subscription_;
};

}  // namespace

std::shared_ptr<Session> make_subscriber_session(Stream stream, Publisher& publisher) {
  return std::make_shared<SubscriberSession>(std::move(stream), publisher);
}

void limit_unsent_bytes(Tcp::socket& socket) {
  const int bytes = 16 << 10;
  ::setsockopt(socket.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &bytes, sizeof bytes);
}

}  // namespace tauline::server
