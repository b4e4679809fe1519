#include "net/server.hpp"

#include <spdlog/spdlog.h>

#include <boost/asio/signal_set.hpp>

#include "net/http_session.hpp"
#include "net/producer_session.hpp"
#include "net/subscriber_session.hpp"

namespace tauline::net {
namespace {

constexpr std::chrono::seconds kProducerPatience(5);
constexpr std::chrono::seconds kSubscriberPatience(2);

class Server {
 public:
  explicit Server(const ServerOptions& options)
      : signals_(io_, SIGTERM, SIGINT),
        station_(options.station, [this] { asio::post(io_, [this] { signals_.cancel(); }); }),
        ingest_(io_.get_executor(), "--ingest", options.ingest),
        snapshots_(io_.get_executor(), "--snapshots", options.snapshots),
        publisher_(io_.get_executor(), station_, options.interval),
        api_(station_, publisher_) {
    if (!options.http) return;
    http_.emplace(io_.get_executor(), "--http", *options.http);
    if (!http_->on_loopback()) {
      throw std::invalid_argument("--http has no authentication, so it listens on loopback only");
    }
  }

  void run() {
    spawn(io_.get_executor(), live());
    io_.run();
    station_.close();
  }

 private:
  Task live() {
    ingest_.start(
        [this](Tcp::socket socket) { return make_producer_session(std::move(socket), station_); });
    snapshots_.start([this](Tcp::socket socket) {
      return make_subscriber_session(std::move(socket), publisher_);
    });
    std::string addresses = fmt::format("ingest on {}, snapshots on {}", ingest_.address().text(),
                                        snapshots_.address().text());
    if (http_) {
      http_->start(
          [this](Tcp::socket socket) { return make_http_session(std::move(socket), api_); });
      addresses += ", http://" + http_->address().text();
    }
    spdlog::info("{}", addresses);
    co_await signals_.async_wait(kNoThrow);
    // Its event streams end only with the last snapshot, so it stops beside the others.
    if (http_) spawn(io_.get_executor(), http_->stop(kProducerPatience + kSubscriberPatience));
    co_await ingest_.stop(kProducerPatience);
    co_await publisher_.finish();
    co_await snapshots_.stop(kSubscriberPatience);
  }

  asio::io_context io_{1};
  asio::signal_set signals_;
  Station station_;
  Listener ingest_;
  Listener snapshots_;
  Publisher publisher_;
  HttpApi api_;
  std::optional<Listener> http_;
};

}  // namespace

void serve(const ServerOptions& options) { Server(options).run(); }

}  // namespace tauline::net
