#include "server/server.hpp"

#include <boost/asio/signal_set.hpp>
#include <csignal>

#include "backend/cluster/worker.hpp"
#include "backend/local/local_backend.hpp"
#include "backend/memory_budget.hpp"
#include "server/descriptor_limit.hpp"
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

bool is_worker(const ServedModel& model) { return !model.cluster.broker.urls.empty(); }

/// One model's sockets and backend. It starts in three steps, which all models take together, so
/// that a server that cannot start has changed as little as possible.
class Service {
 public:
  /// Binds the sockets.
  Service(const asio::any_io_executor& executor, ServedModel model, const Security& security)
      : executor_(executor),
        model_(std::move(model)),
        ingest_(executor, "--ingest", model_.ingest, security, Listener::TokenCheck::kFirstLine),
        snapshots_(executor, "--snapshots", model_.snapshots, security,
                   Listener::TokenCheck::kFirstLine) {
    if (model_.statsd) statsd_.emplace(executor, *model_.statsd, model_.statsd_allowed);
  }

  /// Recovers the state, or joins the cluster.
  void load(const backend::FailureHandler& failed) {
    backend_ = is_worker(model_)
                   ? cluster::make_worker(model_.cluster, model_.backend, model_.interval, failed)
                   : backend::make_local_backend(model_.backend, failed);
  }

  void start(std::size_t most_connections) {
    backend_->start();
    publisher_.emplace(executor_, *backend_, model_.interval);
    api_.emplace(model_.name, *backend_, *publisher_);
    if (statsd_) statsd_->start(*backend_);
    ingest_.start(
        [this](Stream stream) { return make_producer_session(std::move(stream), *backend_); },
        most_connections);
    snapshots_.start(
        [this](Stream stream) { return make_subscriber_session(std::move(stream), *publisher_); },
        most_connections);
  }

  [[nodiscard]] HttpApi& api() { return *api_; }
  [[nodiscard]] Address ingest() const { return ingest_.address(); }
  [[nodiscard]] std::string addresses(bool named) const {
    return fmt::format("{}ingest on {}, snapshots on {}{}",
                       named ? printable(model_.name) + ": " : "", ingest().text(),
                       snapshots_.address().text(),
                       statsd_ ? ", StatsD on " + statsd_->address().text() : "");
  }

  Task stop() {
    backend_->stop_waiting();
    co_await ingest_.stop(kProducerTimeout);
    if (statsd_) co_await statsd_->stop();
    co_await publisher_->finish();
    co_await snapshots_.stop(kSubscriberTimeout);
  }
  void close() {
    backend_->stop_waiting();
    backend_->close();
  }

 private:
  asio::any_io_executor executor_;
  ServedModel model_;
  std::unique_ptr<backend::Backend> backend_;
  std::optional<Publisher> publisher_;
  Listener ingest_;
  Listener snapshots_;
  std::optional<HttpApi> api_;
  std::optional<StatsdListener> statsd_;
};

class Server {
 public:
  explicit Server(const ServerOptions& options) : options_(&options), signals_(io_) {
    backend::MemoryBudget::of_process().set_budget(options.models.front().backend.memory);
    for (const ServedModel& model : options.models) {
      if (!is_worker(model)) backend::check_local_backend(model.backend);
    }
    const std::size_t most_connections = connections_per_listener(options);
    for (ServedModel model : options.models) {
      model.backend.engine.history = options.http.has_value();
      services_.emplace_back(io_.get_executor(), std::move(model), options.security);
    }
    if (options.http) {
      http_.emplace(io_.get_executor(), "--http", *options.http, options.security,
                    Listener::TokenCheck::kBySession);
    }
    // A closed pipe must give an error, and not end the process before it has saved.
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    const auto failed = [this](const std::exception_ptr&) {
      asio::post(io_, [this] { signals_.cancel(); });
    };
    catch_signals();
    for (Service& service : services_) service.load(failed);
    for (Service& service : services_) {
      service.start(most_connections);
      apis_.push_back(&service.api());
    }
    if (!http_) return;
    http_->start(
        [this](Stream stream) {
          return make_http_session(std::move(stream), apis_, options_->security);
        },
        most_connections);
  }

  void run() {
    announce();
    signals_.async_wait([this](ErrorCode, int) {
      if (http_) spawn(io_.get_executor(), http_->stop(kProducerTimeout + kSubscriberTimeout));
      for (Service& service : services_) spawn(io_.get_executor(), service.stop());
    });
    // No failure, of a connection or of one model, may cost the others their checkpoint.
    std::exception_ptr failure;
    try {
      io_.run();
    } catch (...) {
      failure = std::current_exception();
    }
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
  void catch_signals() {
    signals_.add(SIGTERM);
    signals_.add(SIGINT);
    for (const int number : {SIGHUP, SIGUSR1, SIGUSR2}) {
      // One that is ignored, as under nohup, stays so.
      struct sigaction inherited{};
      ::sigaction(number, nullptr, &inherited);
      if (inherited.sa_handler != SIG_IGN) signals_.add(number);
    }
  }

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
