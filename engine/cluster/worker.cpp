#include "cluster/worker.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "cluster/herald.hpp"
#include "cluster/inquiry.hpp"
#include "cluster/producer.hpp"
#include "cluster/retry.hpp"
#include "formats/decode.hpp"
#include "formats/rejection_log.hpp"
#include "net/failure.hpp"
#include "tauline/error.hpp"

namespace tauline::cluster {
namespace {

namespace asio = boost::asio;
// After this long a producer is told to try again, here or at another worker.
constexpr std::chrono::seconds kForwardingPatience(20);

class Worker : public net::Station {
 public:
  Worker(Cluster cluster, const net::StationOptions& options, Duration interval,
         net::FailureHandler failed)
      : Station(options),
        cluster_(std::move(cluster)),
        failure_(std::move(failed)),
        board_(cluster_, options, failure_.handler()),
        keeper_(std::in_place, cluster_, options, failure_.handler()),
        herald_(std::in_place, cluster_, *keeper_, interval, failure_.handler()) {
    spdlog::info("worker {} of the cluster '{}', which has {} partitions", keeper_->name(),
                 cluster_.names.cluster(), cluster_.config.partitions());
  }

  void deliver(Delivery delivery) override {
    asio::post(forwarding_, [this, delivery = std::move(delivery)] {
      v1::Reply reply = forward(delivery);
      delivery.feed->broken = !reply.error().empty();
      delivery.applied();
      delivery.answered(std::move(reply));
    });
  }

  void report(ReportHandler handler) override {
    answer(reporting_, std::move(handler), [this] { return board_.report(); });
  }

  void predict(const v1::Frame& questions, PredictionHandler handler) override {
    auto batch = std::make_shared<Batch>(formats::decode(questions, prediction_inputs()));
    answer(asking_, std::move(handler), [this, &questions, batch] {
      return cluster::predict(cluster_, board_, questions, *batch);
    });
  }

  void dashboard(model::DashboardQuery query, DashboardHandler handler) override {
    answer(asking_, std::move(handler), [this, query = std::move(query)] {
      return cluster::dashboard(cluster_, board_, query);
    });
  }

  void stop_waiting() override { stopping_.request_stop(); }

  void close() override {
    forwarding_.join();
    reporting_.join();
    asking_.join();
    herald_.reset();
    keeper_.reset();
    failure_.rethrow();
  }

 private:
  template <class Result>
  void answer(asio::thread_pool& thread, std::function<void(std::optional<Result>)> handler,
              auto work) {
    asio::post(thread, [this, handler = std::move(handler), work = std::move(work)] {
      std::optional<Result> result;
      failure_.guard([&] { result = work(); });
      handler(std::move(result));
    });
  }

  v1::Reply forward(const Delivery& delivery) {
    v1::Reply reply;
    try {
      if (delivery.feed->broken) throw InputError("an earlier frame failed");
      if (!producer_) producer_.emplace(cluster_, kForwardingPatience, stopping_.get_token());
      const Outcome outcome = producer_->send(delivery.frame);
      producer_->flush();
      for (const Rejection& rejection : outcome.rejections)
        rejections_.report(delivery.feed->name, rejection);
      return net::reply_to(outcome);
    } catch (const InputError& error) {
      reply.set_error(error.what());
    } catch (const std::exception& error) {
      producer_.reset();
      reply.set_error(error.what());
      reply.set_retry(true);
    }
    return reply;
  }

  Cluster cluster_;
  net::Failure failure_;
  Board board_;
  std::optional<Keeper> keeper_;
  std::optional<Herald> herald_;
  std::stop_source stopping_;
  // The forwarding thread's.
  std::optional<Producer> producer_;
  formats::RejectionLog rejections_;

  asio::thread_pool forwarding_{1};
  asio::thread_pool reporting_{1};
  asio::thread_pool asking_{4};
};

}  // namespace

std::unique_ptr<net::Station> make_worker(const ClusterOptions& cluster,
                                          net::StationOptions options, Duration interval,
                                          net::FailureHandler failed) {
  Cluster joined = Cluster::join(cluster, options.model, options.dialect);
  options.model = joined.model();
  const v1::Dialect own = std::exchange(options.dialect, joined.config.dialect());
  options.dialect.MergeFrom(own);
  return std::make_unique<Worker>(std::move(joined), options, interval, std::move(failed));
}

}  // namespace tauline::cluster
