#include "server/subscriber_session.hpp"

#include <netinet/tcp.h>

namespace tauline::server {
namespace {

class SubscriberSession : public Session {
 public:
  SubscriberSession(Stream connection, Publisher& publisher)
      : Session(std::move(connection)),
        subscription_(publisher, Publisher::Subscription::Form::kBytes) {
    limit_unsent_bytes(socket());
  }

  Task run() override {
    while (const auto publication = co_await subscription_.next()) {
      const auto [error, size] =
          co_await asio::async_write(stream(), asio::buffer(publication->bytes), kNoThrow);
      if (error) break;
    }
  }

  void drain() override {}

 private:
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
