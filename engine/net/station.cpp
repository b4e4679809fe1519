#include "net/station.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <chrono>
#include <deque>
#include <mutex>

#include "formats/decode.hpp"
#include "formats/forecast_csv.hpp"
#include "formats/rejection_log.hpp"
#include "formats/splitter.hpp"
#include "model/pipeline.hpp"
#include "storage/state_folder.hpp"
#include "tauline/error.hpp"
#include "tauline/state.hpp"

namespace tauline::net {
namespace {

namespace asio = boost::asio;
constexpr std::size_t kRejectionsInReply = 10;
constexpr std::size_t kIngestSeconds = 300;

EngineOptions live(const StationOptions& options) {
  EngineOptions engine = options.engine;
  engine.closed_windows = false;
  engine.forecasts = !options.forecasts.empty();
  return engine;
}

v1::Reply reply_to(const Outcome& outcome) {
  v1::Reply reply;
  reply.set_accepted(outcome.accepted);
  reply.set_rejected(outcome.rejections.size());
  for (const Rejection& rejection : outcome.rejections) {
    ++(*reply.mutable_rejected_by_reason())[std::string(name_of(rejection.reason))];
  }
  const auto first = std::span(outcome.rejections);
  for (const Rejection& rejection : first.first(std::min(first.size(), kRejectionsInReply))) {
    v1::Rejection& told = *reply.add_rejections();
    told.set_line(rejection.line);
    told.set_reason(std::string(name_of(rejection.reason)));
    told.set_message(rejection.message);
  }
  return reply;
}

}  // namespace

std::int64_t wall_time() {
  return Duration(std::chrono::system_clock::now().time_since_epoch()).count();
}

class Station::Core {
 public:
  Core(const StationOptions& options, std::function<void()> failed)
      : engine_(options.model, live(options)),
        inputs_(engine_.inputs()),
        prediction_inputs_(engine_.prediction_inputs()),
        key_columns_(options.model.by),
        save_(options.save),
        failed_(std::move(failed)) {
    for (const std::string& name : formats::column_names(inputs_)) welcome_.add_columns(name);
    *welcome_.mutable_dialect() = options.dialect;
    welcome_.set_time(options.model.time);
    if (!options.state.empty())
      folder_.emplace(options.state, options.retention, engine_, producers_);
    if (options.forecasts.empty()) return;
    // A server that resumes must not wipe what it wrote before.
    forecasts_ =
        storage::File(options.forecasts, O_WRONLY | O_CREAT | (folder_ ? O_APPEND : O_TRUNC));
    if (forecasts_.size() == 0)
      forecasts_.write(formats::forecast_header(engine_.pipeline().plan()));
  }

  [[nodiscard]] const v1::Welcome& welcome() const { return welcome_; }
  [[nodiscard]] const std::vector<std::string>& key_columns() const { return key_columns_; }
  [[nodiscard]] const std::vector<Input>& prediction_inputs() const { return prediction_inputs_; }

  void deliver(Delivery delivery) {
    auto job = std::make_unique<Job>(std::move(delivery));
    try {
      job->batch = formats::decode(job->delivery.frame, inputs_);
    } catch (const InputError& error) {
      job->error = error.what();
    }
    asio::post(applying_, [this, job = std::move(job)]() mutable { apply(std::move(job)); });
  }

  void report(ReportHandler handler) {
    asio::post(applying_, [this, handler = std::move(handler)]() mutable {
      let_time_pass();
      asio::post(reporting_,
                 [this, handler = std::move(handler), capture = engine_.now().capture()]() mutable {
                   std::optional<model::Report> report;
                   guarded([&] { report = reporter_.report(std::move(capture)); });
                   handler(std::move(report));
                 });
    });
  }

  void predict(const v1::Frame& questions, PredictionHandler handler) {
    asio::post(applying_, [this, batch = formats::decode(questions, prediction_inputs_),
                           handler = std::move(handler)] {
      std::optional<v1::Predictions> found;
      guarded([&] { found = engine_.predict(batch); });
      handler(std::move(found));
    });
  }

  void dashboard(model::DashboardQuery query, DashboardHandler handler) {
    asio::post(applying_, [this, query = std::move(query), handler = std::move(handler)] {
      let_time_pass();
      count_ingest(wall_time(), {});
      asio::post(reporting_, [this, handler, ingest = ingest_,
                              overview = model::Overview(engine_.pipeline(), query)] {
        std::optional<v1::Dashboard> found;
        guarded([&] { found = overview.finish(); });
        if (found) found->mutable_ingest()->Add(ingest.begin(), ingest.end());
        handler(std::move(found));
      });
    });
  }

  void close() {
    applying_.join();
    syncing_.join();
    reporting_.join();
    rejections_.flush();
    if (failure_) std::rethrow_exception(failure_);
    if (folder_) folder_->checkpoint(engine_, producers_);
    if (!save_.empty()) save(engine_, save_);
  }

 private:
  struct Job {
    explicit Job(Delivery delivered) : delivery(std::move(delivered)) {}
    Delivery delivery;
    Batch batch;
    std::string error;
  };

  /// Runs `work` unless the station has failed. Returns why it has, or nothing.
  std::string guarded(const std::function<void()>& work) {
    try {
      {
        const std::lock_guard lock(failure_mutex_);
        if (failure_) return failure_text_;
      }
      work();
      return {};
    } catch (const std::exception& error) {
      const std::lock_guard lock(failure_mutex_);
      if (!failure_) {
        failure_ = std::current_exception();
        failure_text_ = std::string("the server is stopping: ") + error.what();
        failed_();
      }
      return failure_text_;
    }
  }

  void apply(std::unique_ptr<Job> job) {
    Feed& feed = *job->delivery.feed;
    v1::Reply reply;
    if (feed.broken) job->error = "an earlier frame failed";
    bool fresh = false;
    try {
      fresh = job->error.empty() && producers_.is_new(job->delivery.frame);
    } catch (const InputError& error) {
      job->error = error.what();
    }
    reply.set_repeated(!fresh && job->error.empty());
    if (fresh) {
      job->error = guarded([&] { reply = learn(*job); });
      reply.set_retry(!job->error.empty());
    }
    if (!job->error.empty()) reply.set_error(job->error);
    feed.broken = !reply.error().empty();
    const Delivery done{
        {}, {}, std::move(job->delivery.applied), std::move(job->delivery.answered)};
    job.reset();
    done.applied();
    if (!folder_) return done.answered(std::move(reply));
    asio::post(syncing_, [this, done, reply, entries = folder_->position()]() mutable {
      // One sync covers every frame written by then, so most find theirs done.
      const std::string error =
          entries <= synced_ ? "" : guarded([this] { synced_ = folder_->sync(); });
      if (!error.empty()) {
        reply.set_error(error);
        reply.set_retry(true);
      }
      done.answered(std::move(reply));
    });
  }

  v1::Reply learn(Job& job) {
    v1::Frame& frame = job.delivery.frame;
    last_arrival_ = std::max(last_arrival_, wall_time());
    frame.set_arrival(last_arrival_);
    job.batch.arrival = last_arrival_;
    if (folder_) folder_->append(frame);
    const Outcome outcome = engine_.add(job.batch);
    producers_.note(frame);
    count_ingest(last_arrival_, outcome);
    if (folder_) folder_->checkpoint_if_due(engine_, producers_);
    if (outcome.accepted > 0) last_accepted_ = last_arrival_;

    if (!outcome.notice.empty()) spdlog::warn("{}", outcome.notice);
    for (const Rejection& rejection : outcome.rejections) {
      rejections_.report(job.delivery.feed->name, rejection);
    }
    if (!outcome.forecasts.rows.empty()) {
      std::string rows;
      formats::append_forecasts(engine_.pipeline().plan(), job.batch, outcome.forecasts,
                                engine_.pipeline().options().threads, rows);
      forecasts_.write(rows);
    }
    v1::Reply reply = reply_to(outcome);
    if (engine_.pipeline().options().strict && !outcome.rejections.empty()) {
      reply.set_error(formats::describe("--strict", outcome.rejections.front()));
    }
    return reply;
  }

  void count_ingest(std::int64_t time, const Outcome& outcome) {
    const auto second =
        static_cast<double>(std::chrono::floor<std::chrono::seconds>(Duration(time)).count());
    if (ingest_.empty() || ingest_.back().time() < second) ingest_.emplace_back().set_time(second);
    if (ingest_.size() > kIngestSeconds) ingest_.pop_front();
    v1::IngestSecond& last = ingest_.back();
    last.set_accepted(last.accepted() + static_cast<double>(outcome.accepted));
    last.set_rejected(last.rejected() + static_cast<double>(outcome.rejections.size()));
  }

  void let_time_pass() {
    const Model& model = engine_.model();
    if (model.time.empty()) return engine_.idle_until(wall_time());
    // Event time moves with the records. Once they have stopped for a whole step, it is taken to
    // go on at the pace of the wall clock.
    const Duration idle(wall_time() - last_accepted_);
    const Duration step = model.window.count() > 0 ? model.every : model.expire;
    if (idle > step + model.lateness) engine_.idle_until(engine_.pipeline().time() + idle.count());
  }

  Engine engine_;
  std::vector<Input> inputs_;
  std::vector<Input> prediction_inputs_;
  std::vector<std::string> key_columns_;
  v1::Welcome welcome_;
  storage::Producers producers_;
  std::optional<storage::StateFolder> folder_;
  storage::File forecasts_;
  std::filesystem::path save_;
  formats::RejectionLog rejections_;
  std::deque<v1::IngestSecond> ingest_;
  std::int64_t last_arrival_ = 0;
  std::int64_t last_accepted_ = wall_time();
  std::uint64_t synced_ = 0;  // The syncing thread's.
  model::Reporter reporter_;  // The reporting thread's.

  std::mutex failure_mutex_;
  std::function<void()> failed_;
  std::exception_ptr failure_;
  std::string failure_text_;

  // Last, so that they end first; each hands work only to those declared before it.
  asio::thread_pool reporting_{1};
  asio::thread_pool syncing_{1};
  asio::thread_pool applying_{1};
};

Station::Station(const StationOptions& options, std::function<void()> failed)
    : core_(std::make_unique<Core>(options, std::move(failed))) {}
Station::~Station() = default;

const v1::Welcome& Station::welcome() const { return core_->welcome(); }
const std::vector<std::string>& Station::key_columns() const { return core_->key_columns(); }
const std::vector<Input>& Station::prediction_inputs() const { return core_->prediction_inputs(); }
void Station::deliver(Delivery delivery) { core_->deliver(std::move(delivery)); }
void Station::report(ReportHandler handler) { core_->report(std::move(handler)); }
void Station::predict(const v1::Frame& questions, PredictionHandler handler) {
  core_->predict(questions, std::move(handler));
}
void Station::dashboard(model::DashboardQuery query, DashboardHandler handler) {
  core_->dashboard(std::move(query), std::move(handler));
}
void Station::close() { core_->close(); }

}  // namespace tauline::net
