#include "server/server.hpp"

#include <boost/asio/signal_set.hpp>

#include "backend/cluster/worker.hpp"
#include "backend/local/local_backend.hpp"
#include "server/http_session.hpp"
#include "server/producer_session.hpp"
#include "server/statsd_listener.hpp"
#include "server/subscriber_session.hpp"
#include "util/log.hpp"
#include "util/text.hpp"

namespace tauline::server {
namespace {

constexpr std::chrono::seconds kProducerTimeout(5);
constexpr std::chrono::seconds kSubscriberTimeout(2);

class Service {
 public:
  Service(const asio::any_io_executor& executor, const ServedModel& model, const Security& security,
          backend::FailureHandler failed)
      : name_(model.name),
        backend_(model.cluster.broker.urls.empty()
                     ? backend::make_local_backend(model.backend, std::move(failed))
                     : cluster::make_worker(model.cluster, model.backend, model.interval,
                                            std::move(failed))),
        ingest_(executor, "--ingest", model.ingest, security, Listener::TokenCheck::kFirstLine),
        snapshots_(executor, "--snapshots", model.snapshots, security,
                   Listener::TokenCheck::kFirstLine),
        publisher_(executor, *backend_, model.interval),
        api_(name_, *backend_, publisher_) {
    if (model.statsd) statsd_.emplace(executor, *model.statsd, model.statsd_allowed, *backend_);
    ingest_.start(
        [this](Stream stream) { return make_producer_session(std::move(stream), *backend_); });
    snapshots_.start(
        [this](Stream stream) { return make_subscriber_session(std::move(stream), publisher_); });
  }

  [[nodiscard]] HttpApi& api() { return api_; }
  [[nodiscard]] Address ingest() const { return ingest_.address(); }
  [[nodiscard]] std::string addresses(bool named) const {
    return fmt::format("{}ingest on {}, snapshots on {}{}", named ? printable(name_) + ": " : "",
                       ingest().text(), snapshots_.address().text(),
                       statsd_ ? ", StatsD on " + statsd_->address().text() : "");
  }

  Task stop() {
    backend_->stop_waiting();
    co_await ingest_.stop(kProducerTimeout);
    if (statsd_) co_await statsd_->stop();
    co_await publisher_.finish();
    co_await snapshots_.stop(kSubscriberTimeout);
  }
  void close() { backend_->close(); }

 private:
  std::string name_;
  std::unique_ptr<backend::Backend> backend_;
  Listener ingest_;
  Listener snapshots_;
  Publisher publisher_;
  HttpApi api_;
  std::optional<StatsdListener> statsd_;
};

class Server {
 public:
  explicit Server(const ServerOptions& options)
      : options_(&options), signals_(io_, SIGTERM, SIGINT) {
    const auto failed = [this](const std::exception_ptr&) {
      asio::post(io_, [this] { signals_.cancel(); });
    };
    for (ServedModel model : options.models) {
      model.backend.engine.history = options.http.has_value();
      apis_.push_back(
          &services_.emplace_back(io_.get_executor(), model, options.security, failed).api());
    }
    if (!options.http) return;
    http_.emplace(io_.get_executor(), "--http", *options.http, options.security,
                  Listener::TokenCheck::kBySession);
    http_->start([this](Stream stream) {
      return make_http_session(std::move(stream), apis_, options_->security);
    });
  }

  void run() {
    announce();
    signals_.async_wait([this](ErrorCode, int) {
      if (http_) spawn(io_.get_executor(), http_->stop(kProducerTimeout + kSubscriberTimeout));
      for (Service& service : services_) spawn(io_.get_executor(), service.stop());
    });
    io_.run();
    // One model's failure must not cost the others their checkpoint.
    std::exception_ptr failure;
    for (Service& service : services_) {
      try {
        service.close();
      } catch (...) {
        failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
  }

 private:
  void announce() const {
    std::vector<std::string> parts;
    for (const Service& service : services_)
      parts.push_back(service.addresses(services_.size() > 1));
    if (http_) {
      parts.push_back(fmt::format("dashboard at {}://{}",
                                  options_->security.certificate.empty() ? "http" : "https",
                                  http_->address().text()));
    }
    log_line("{}", fmt::join(parts, "; "));
    if (options_->ready) options_->ready(services_.front().ingest());
  }

  const ServerOptions* options_;
  asio::io_context io_{1};
  asio::signal_set signals_;
  std::list<Service> services_;
  std::vector<HttpApi*> apis_;
  std::optional<Listener> http_;
};

}  // namespace

void serve(const ServerOptions& options) { Server(options).run(); }

}  // namespace tauline::server
