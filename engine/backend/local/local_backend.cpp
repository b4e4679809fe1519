#include "backend/local/local_backend.hpp"

#include <boost/asio/packaged_task.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "backend/failure.hpp"
#include "backend/forecast_sink.hpp"
#include "backend/local/ingest_rate.hpp"
#include "backend/rejection_sink.hpp"
#include "formats/decode.hpp"
#include "report/rejection_log.hpp"
#include "sources/decode_queue.hpp"
#include "storage/state_folder.hpp"
#include "tauline/error.hpp"
#include "tauline/state.hpp"
#include "util/parallel.hpp"

namespace tauline::backend {
namespace {

namespace asio = boost::asio;
constexpr std::size_t kValuesBesideLog = 100'000;  // Worth writing the log on another thread.

EngineOptions live(const BackendOptions& options) {
  EngineOptions engine = options.engine;
  engine.closed_windows = false;
  engine.forecasts = !options.forecasts.empty();
  return engine;
}

void ask_to_retry(const std::string& failure, v1::Reply& reply) {
  if (failure.empty()) return;
  reply.set_error(failure);
  reply.set_retry(true);
}

struct SubmittedFrame : sources::FrameInFlight {
  Backend::Submission submission;  // Without its frame.
  v1::Reply reply;
};

bool is_position_query(const v1::Frame& frame) {
  return frame.has_position() && frame.position().end() == 0 && frame.producer().empty();
}

SubmittedFrame& submitted(const std::shared_ptr<sources::FrameInFlight>& frame) {
  return static_cast<SubmittedFrame&>(*frame);
}

/// One thread applies frames, one waits for the disk, one solves snapshots.
class ThreadedBackend : public LocalBackend {
 public:
  ThreadedBackend(const BackendOptions& options, FailureHandler failed,
                  std::optional<storage::StoredState> start)
      : LocalBackend(options),
        engine_(options.model, live(options)),
        queue_(inputs(), options.engine.threads),
        save_(options.save),
        may_skip_(options.producers_may_skip),
        failure_(std::move(failed)) {
    if (start) {
      start->engine.reconfigure(engine_.model(), engine_.options());
      engine_ = std::move(start->engine);
      producers_ = storage::Producers(start->header);
    }
    if (!options.state.empty()) {
      folder_.emplace(options.state, options.retention, engine_, producers_,
                      [&](sources::Source& log) {
                        sources::Control control;
                        driver_.run(log, options.state, control);
                      });
    }
    driver_.add_sink(ingest_rate_);
    driver_.add_sink(rejections_);
    if (options.forecasts.empty()) return;
    // A server that resumes must not wipe what it wrote before.
    forecasts_.emplace(engine_, ForecastSink::Options{options.forecasts, folder_.has_value()})
        .open();
    driver_.add_sink(*forecasts_);
  }

  void submit(Submission submission) override {
    auto item = std::make_shared<SubmittedFrame>();
    item->source = submission.feed->name;
    item->frame = std::move(submission.frame);
    item->submission = std::move(submission);
    asio::post(applying_, [this, number = queue_.push(std::move(item))] {
      if (number < queue_.taken()) return;  // It went with an earlier frame.
      const bool may_gather = folder_ && !engine_.options().strict;
      apply(queue_.take(std::max(engine_.preferred_values(), may_gather ? kValuesBesideLog : 0)));
    });
  }

  [[nodiscard]] bool wants_more() const override { return queue_.wants_more(); }

  std::future<std::optional<storage::StoredState>> copy_state() override {
    const auto copy = [this] {
      std::optional<storage::StoredState> state;
      failure_.guard([&] {
        let_time_pass();
        producers_.store_in(state.emplace(engine_).header);
      });
      return state;
    };
    return asio::post(applying_, std::packaged_task(copy));
  }

  void keep_history() override {
    asio::post(applying_, [this] {
      EngineOptions options = engine_.options();
      if (!std::exchange(options.history, true)) engine_.reconfigure(engine_.model(), options);
    });
  }

  void report(ReportHandler handler) override {
    asio::post(applying_, [this, handler = std::move(handler)]() mutable {
      let_time_pass();
      asio::post(reporting_,
                 [this, handler = std::move(handler), view = engine_.now().view()]() mutable {
                   std::optional<report::Report> report;
                   failure_.guard([&] { report = reporter_.report(std::move(view)); });
                   handler(std::move(report));
                 });
    });
  }

  void predict(const v1::Frame& questions, PredictionHandler handler) override {
    asio::post(applying_, [this, batch = formats::decode(questions, prediction_inputs()),
                           handler = std::move(handler)] {
      std::optional<v1::Predictions> found;
      failure_.guard([&] { found = engine_.predict(batch); });
      handler(std::move(found));
    });
  }

  void dashboard(report::DashboardQuery query, DashboardHandler handler) override {
    asio::post(applying_, [this, query = std::move(query), handler = std::move(handler)] {
      let_time_pass();
      asio::post(reporting_, [this, handler, ingest = ingest_rate_.seconds(),
                              view = report::DashboardView(engine_, query)] {
        std::optional<v1::Dashboard> found;
        failure_.guard([&] { found = view.finish(); });
        if (found) found->mutable_ingest()->Add(ingest.begin(), ingest.end());
        handler(std::move(found));
      });
    });
  }

  void close() override {
    applying_.join();
    syncing_.join();
    reporting_.join();
    driver_.flush();
    failure_.rethrow();
    if (folder_) folder_->checkpoint(engine_, producers_);
    if (!save_.empty()) save(engine_, save_);
  }

 private:
  void apply(const sources::Frames& frames) {
    sources::Frames fresh;
    for (const auto& frame : frames) {
      SubmittedFrame& item = submitted(frame);
      if (admit(item)) fresh.push_back(frame);
      item.submission.feed->broken = !item.reply.error().empty();
    }
    const std::string failure = failure_.guard([&] {
      const std::size_t threads = fresh.size() > 1 ? engine_.options().threads : 1;
      parallel_for(folder_ ? 2 : 1, threads, [&](std::size_t task) {
        if (task == 0) return driver_.apply(fresh);
        for (const auto& frame : fresh) folder_->append(frame->frame);
      });
      if (folder_) folder_->checkpoint_if_due(engine_, producers_);
      for (const auto& frame : fresh) submitted(frame).reply = reply_for(frame->outcome);
    });
    for (const auto& frame : frames) {
      SubmittedFrame& item = submitted(frame);
      if (item.reply.error().empty()) ask_to_retry(failure, item.reply);
      if (!item.reply.error().empty()) item.submission.feed->broken = true;
      answer(item);
    }
  }

  /// Returns true if the engine is to take the frame. Otherwise its reply says why not.
  bool admit(SubmittedFrame& item) {
    try {
      if (item.submission.feed->broken) throw InputError("an earlier frame failed");
      if (item.failure) std::rethrow_exception(item.failure);
      if (is_position_query(item.frame)) {
        if (const auto known = producers_.files().find(item.frame.position().file()))
          *item.reply.mutable_position() = *known;
        return false;
      }
      item.reply.set_repeated(!producers_.is_new(item.frame, may_skip_));
      if (!item.reply.repeated() && producers_.files().drop_applied(item.frame))
        item.batch = formats::decode(item.frame, inputs());
    } catch (const std::exception& error) {
      item.reply.set_error(error.what());
    }
    if (item.reply.repeated() || !item.reply.error().empty()) return false;
    last_arrival_ = std::max(last_arrival_, wall_time());
    item.frame.set_arrival(item.submission.arrival.value_or(last_arrival_));
    item.batch.arrival = item.frame.arrival();
    producers_.note(item.frame);
    return true;
  }

  [[nodiscard]] v1::Reply reply_for(const Outcome& outcome) const {
    v1::Reply reply = reply_to(outcome);
    if (engine_.options().strict && !outcome.rejections.empty())
      reply.set_error(report::describe("--strict", outcome.rejections.front()));
    return reply;
  }

  void answer(SubmittedFrame& item) {
    item.batch = {};
    item.frame = {};
    item.submission.applied();
    if (!folder_) return item.submission.answered(std::move(item.reply));
    asio::post(syncing_, [this, answered = std::move(item.submission.answered),
                          reply = std::move(item.reply), entries = folder_->position()]() mutable {
      // One sync covers every frame written by then, so most find theirs done.
      if (entries > synced_)
        ask_to_retry(failure_.guard([this] { synced_ = folder_->sync(); }), reply);
      answered(std::move(reply));
    });
  }

  void let_time_pass() {
    const Model& model = engine_.model();
    if (model.time.empty()) return engine_.idle_until(wall_time());
    // Event time moves with the records. Once they have stopped for a whole step, it is taken to
    // go on at the pace of the wall clock.
    const Duration idle = ingest_rate_.idle_for();
    const Duration step = model.window.count() > 0 ? model.every : model.expire;
    if (idle > step + model.lateness) engine_.idle_until(engine_.time() + idle.count());
  }

  Engine engine_;
  Driver driver_{engine_};
  sources::DecodeQueue queue_;
  storage::Producers producers_;
  std::optional<storage::StateFolder> folder_;
  IngestRate ingest_rate_;
  RejectionSink rejections_;
  std::optional<ForecastSink> forecasts_;
  std::filesystem::path save_;
  bool may_skip_;
  std::int64_t last_arrival_ = 0;
  std::uint64_t synced_ = 0;   // The syncing thread's.
  report::Reporter reporter_;  // The reporting thread's.

  Failure failure_;

  // Last, so that they end first; each hands work only to those declared before it.
  asio::thread_pool reporting_{1};
  asio::thread_pool syncing_{1};
  asio::thread_pool applying_{1};
};

}  // namespace

std::unique_ptr<LocalBackend> make_local_backend(const BackendOptions& options,
                                                 FailureHandler failed,
                                                 std::optional<storage::StoredState> start) {
  return std::make_unique<ThreadedBackend>(options, std::move(failed), std::move(start));
}

}  // namespace tauline::backend
