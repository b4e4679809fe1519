#include "net/server.hpp"

#include <spdlog/spdlog.h>

#include <boost/asio/signal_set.hpp>

#include "net/http_session.hpp"
#include "net/producer_session.hpp"
#include "net/statsd_listener.hpp"
#include "net/subscriber_session.hpp"

namespace tauline::net {
namespace {

constexpr std::chrono::seconds kProducerPatience(5);
constexpr std::chrono::seconds kSubscriberPatience(2);

class Server {
 public:
  explicit Server(const ServerOptions& options)
      : security_(options.security),
        signals_(io_, SIGTERM, SIGINT),
        station_(options.station, [this] { asio::post(io_, [this] { signals_.cancel(); }); }),
        ingest_(io_.get_executor(), "--ingest", options.ingest, security_,
                Listener::TokenCheck::kFirstLine),
        snapshots_(io_.get_executor(), "--snapshots", options.snapshots, security_,
                   Listener::TokenCheck::kFirstLine),
        publisher_(io_.get_executor(), station_, options.interval),
        api_(station_, publisher_) {
    if (options.http)
      http_.emplace(io_.get_executor(), "--http", *options.http, security_,
                    Listener::TokenCheck::kBySession);
    if (options.statsd)
      statsd_.emplace(io_.get_executor(), *options.statsd, options.statsd_allowed, station_);
  }

  void run() {
    spawn(io_.get_executor(), live());
    io_.run();
    station_.close();
  }

 private:
  Task live() {
    ingest_.start(
        [this](Stream stream) { return make_producer_session(std::move(stream), station_); });
    snapshots_.start(
        [this](Stream stream) { return make_subscriber_session(std::move(stream), publisher_); });
    std::string addresses = fmt::format("ingest on {}, snapshots on {}", ingest_.address().text(),
                                        snapshots_.address().text());
    if (http_) {
      http_->start(
          [this](Stream stream) { return make_http_session(std::move(stream), api_, security_); });
      addresses +=
          (security_.certificate.empty() ? ", http://" : ", https://") + http_->address().text();
    }
    if (statsd_) addresses += " and StatsD on " + statsd_->address().text();
    spdlog::info("{}", addresses);
    co_await signals_.async_wait(kNoThrow);
    // Its event streams end only with the last snapshot, so it stops beside the others.
    if (http_) spawn(io_.get_executor(), http_->stop(kProducerPatience + kSubscriberPatience));
    co_await ingest_.stop(kProducerPatience);
    if (statsd_) co_await statsd_->stop();
    co_await publisher_.finish();
    co_await snapshots_.stop(kSubscriberPatience);
  }

  Security security_;
  asio::io_context io_{1};
  asio::signal_set signals_;
  Station station_;
  Listener ingest_;
  Listener snapshots_;
  Publisher publisher_;
  HttpApi api_;
  std::optional<Listener> http_;
  std::optional<StatsdListener> statsd_;
};

}  // namespace

void serve(const ServerOptions& options) { Server(options).run(); }

}  // namespace tauline::net
