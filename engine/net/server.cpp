#include "net/server.hpp"

#include <spdlog/spdlog.h>

#include <boost/asio/signal_set.hpp>

#include "net/producer_session.hpp"
#include "net/publisher.hpp"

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
        publisher_(io_.get_executor(), station_, options.interval) {}

  void run() {
    spawn(io_.get_executor(), live());
    io_.run();
    station_.close();
  }

 private:
  Task live() {
    ingest_.start(
        [this](Tcp::socket socket) { return make_producer_session(std::move(socket), station_); });
    snapshots_.start(
        [this](Tcp::socket socket) { return publisher_.subscribe(std::move(socket)); });
    spdlog::info("ingest on {}, snapshots on {}", ingest_.address().text(),
                 snapshots_.address().text());
    co_await signals_.async_wait(kNoThrow);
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
};

}  // namespace

void serve(const ServerOptions& options) { Server(options).run(); }

}  // namespace tauline::net
