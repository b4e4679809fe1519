#include "backend/cluster/worker.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "backend/cluster/partition_reporter.hpp"
#include "backend/cluster/producer.hpp"
#include "backend/cluster/queries.hpp"
#include "backend/cluster/retry.hpp"
#include "backend/failure.hpp"
#include "report/rejection_log.hpp"
#include "tauline/error.hpp"
#include "util/log.hpp"

namespace tauline::cluster {
namespace {

namespace asio = boost::asio;
// After this long a producer is told to try again, here or at another worker.
constexpr std::chrono::seconds kForwardingTimeout(20);

class Worker : public backend::Backend {
 public:
  Worker(Cluster cluster, const backend::BackendOptions& options, Duration interval,
         backend::FailureHandler failed)
      : Backend(options),
        cluster_(std::move(cluster)),
        failure_(std::move(failed)),
        view_(cluster_, options, failure_.handler()),
        leases_(std::in_place, cluster_, options, failure_.handler()),
        reporter_(std::in_place, cluster_, *leases_, interval, failure_.handler()) {
    log_line("worker {} of the cluster '{}', which has {} partitions", leases_->name(),
             cluster_.names.cluster(), cluster_.config.partitions());
  }

  void submit(Submission submission) override {
    asio::post(forwarding_, [this, submission = std::move(submission)] {
      v1::Reply reply = forward(submission);
      submission.feed->broken = !reply.error().empty();
      submission.applied();
      submission.answered(std::move(reply));
    });
  }

  void report(ReportHandler handler) override {
    answer(reporting_, std::move(handler), [this] { return view_.report(); });
  }

  void predict(const v1::Frame& questions, const PredictOptions& options,
               PredictionHandler handler) override {
    auto batch = std::make_shared<Batch>(decode_questions(questions, options));
    answer(querying_, std::move(handler), [this, &questions, batch, options] {
      return cluster::predict(cluster_, view_, questions, *batch, options);
    });
  }

  void dashboard(report::DashboardQuery query, DashboardHandler handler) override {
    answer(querying_, std::move(handler),
           [this, query = std::move(query)] { return cluster::dashboard(cluster_, view_, query); });
  }

  void stop_waiting() override { stopping_.request_stop(); }

  void close() override {
    forwarding_.join();
    reporting_.join();
    querying_.join();
    reporter_.reset();
    leases_.reset();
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

  v1::Reply forward(const Submission& submission) {
    v1::Reply reply;
    try {
      if (submission.feed->broken) throw InputError("an earlier frame failed");
      if (!producer_) producer_.emplace(cluster_, kForwardingTimeout, stopping_.get_token());
      const v1::Frame& frame = submission.frame;
      if (backend::is_position_query(frame)) {
        if (auto position = producer_->position_of(frame.position().file()))
          *reply.mutable_position() = *std::move(position);
        return reply;
      }
      const Outcome outcome = producer_->send(frame);
      producer_->flush();
      for (const Rejection& rejection : outcome.rejections)
        rejections_.report(submission.feed->name, rejection);
      return backend::reply_to(outcome);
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
  backend::Failure failure_;
  ClusterView view_;
  std::optional<LeaseManager> leases_;
  std::optional<PartitionReporter> reporter_;
  std::stop_source stopping_;
  // Used only by the forwarding thread.
  std::optional<Producer> producer_;
  report::RejectionLog rejections_;

  asio::thread_pool forwarding_{1};
  asio::thread_pool reporting_{1};
  asio::thread_pool querying_{4};
};

}  // namespace

std::unique_ptr<backend::Backend> make_worker(const ClusterOptions& cluster,
                                              backend::BackendOptions options, Duration interval,
                                              backend::FailureHandler failed) {
  Cluster joined = Cluster::join(cluster, options.model, options.dialect);
  return make_worker(std::move(joined), std::move(options), interval, std::move(failed));
}

std::unique_ptr<backend::Backend> make_worker(Cluster joined, backend::BackendOptions options,
                                              Duration interval, backend::FailureHandler failed) {
  options.model = joined.model();
  const v1::Dialect own = std::exchange(options.dialect, joined.config.dialect());
  options.dialect.MergeFrom(own);
  return std::make_unique<Worker>(std::move(joined), options, interval, std::move(failed));
}

}  // namespace tauline::cluster
