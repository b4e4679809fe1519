#include "backend/local/local_backend.hpp"

#include <fcntl.h>

#include <boost/asio/packaged_task.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "backend/failure.hpp"
#include "backend/forecast_sink.hpp"
#include "backend/local/ingest_rate.hpp"
#include "backend/local/live_state.hpp"
#include "backend/rejection_sink.hpp"
#include "formats/decode.hpp"
#include "sources/decode_queue.hpp"
#include "tauline/error.hpp"
#include "util/log.hpp"
#include "util/parallel.hpp"

namespace tauline::backend {
namespace {

namespace asio = boost::asio;
constexpr std::size_t kValuesBesideLog = 100'000;      // Worth writing the log on another thread.
constexpr std::size_t kValuesWithForecasts = 500'000;  // Their rows are in memory all at once.
constexpr std::chrono::minutes kBetweenMemoryWarnings(1);
constexpr std::string_view kOutOfMemory = "the server is out of memory";
constexpr std::string_view kForecastsStalled = "--forecasts is not being read";

void ask_to_retry(const std::string& failure, v1::Reply& reply) {
  if (failure.empty()) return;
  reply.set_error(failure);
  reply.set_retry(true);
}

struct SubmittedFrame : sources::FrameInFlight {
  Backend::Submission submission;  // Without its frame.
  v1::Reply reply;
};

SubmittedFrame& submitted(const std::shared_ptr<sources::FrameInFlight>& frame) {
  return static_cast<SubmittedFrame&>(*frame);
}

bool lacked_room_for_keys(const Outcome& outcome) {
  return std::ranges::contains(outcome.rejections, Reason::kTooManyKeys, &Rejection::reason);
}

/// One thread applies frames, one waits for the disk and writes forecasts, one solves snapshots,
/// and one answers questions.
class ThreadedBackend : public LocalBackend {
 public:
  ThreadedBackend(const BackendOptions& options, const FailureHandler& failed,
                  std::optional<storage::StoredState> start)
      : LocalBackend(options),
        state_(options, std::move(start)),
        queue_(inputs(), options.engine.threads),
        is_partition_(options.is_partition),
        stop_server_(failed),
        failure_(failed) {
    driver_.add_sink(ingest_rate_);
    driver_.add_sink(rejections_);
    if (state_.forecasts) driver_.add_sink(*state_.forecasts);
  }
  ThreadedBackend(const ThreadedBackend&) = delete;
  ThreadedBackend(ThreadedBackend&&) = delete;
  ThreadedBackend& operator=(const ThreadedBackend&) = delete;
  ThreadedBackend& operator=(ThreadedBackend&&) = delete;
  ~ThreadedBackend() override {
    if (state_.forecasts) state_.forecasts->stop_waiting();
    // Each of these two hands work to the other.
    for (asio::thread_pool* thread : {&applying_, &syncing_}) {
      thread->stop();
      thread->join();
    }
  }

  void start() override {
    state_.open_outputs();
    if (state_.forecasts)
      asio::post(syncing_, [this, lines = state_.forecasts->lines()] { write_forecasts(lines); });
  }

  void submit(Submission submission) override {
    auto item = std::make_shared<SubmittedFrame>();
    item->source = submission.feed->name;
    item->frame = std::move(submission.frame);
    item->submission = std::move(submission);
    asio::post(applying_, [this, number = queue_.push(std::move(item))] {
      submitted_ = std::max(submitted_, number + 1);
      apply_submitted();
    });
  }

  [[nodiscard]] bool wants_more() const override { return queue_.wants_more(); }

  [[nodiscard]] std::string obstacle() const override {
    if (state_.forecasts && state_.forecasts->stalled()) return std::string(kForecastsStalled);
    return std::string(out_of_memory() ? kOutOfMemory : "");
  }

  std::future<std::optional<storage::StoredState>> copy_state() override {
    const auto copy = [this] {
      std::optional<storage::StoredState> state;
      failure_.guard([&] {
        let_time_pass();
        state_.store_marks_in(state.emplace(engine_).header);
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
      auto view = read_state([this] {
        if (!is_partition_ && !MemoryBudget::of_process().fits_snapshot(engine_.size()))
          throw std::bad_alloc();
        let_time_pass();
        return engine_.now().view();
      });
      asio::post(reporting_,
                 [this, handler = std::move(handler), view = std::move(view)]() mutable {
                   handler(view ? read_state([&] { return reporter_.report(*std::move(view)); })
                                : std::nullopt);
                 });
    });
  }

  void predict(const v1::Frame& questions, const PredictOptions& options,
               PredictionHandler handler) override {
    asio::post(applying_, [this, batch = decode_questions(questions, options), options,
                           handler = std::move(handler)]() mutable {
      std::optional<Engine> part =
          read_state([&] { return engine_.for_questions(batch, options); });
      const bool quick = !part || part->size() == 0 || options.next;
      auto answer = [this, batch = std::move(batch), options, handler = std::move(handler),
                     part = std::move(part)]() mutable {
        handler(part ? read_state([&] { return part->predict_in_turn(batch, options); })
                     : std::nullopt);
      };
      // Fitting a baseline must hold up neither the records nor the health checks.
      quick ? answer() : asio::post(predicting_, std::move(answer));
    });
  }

  void dashboard(report::DashboardQuery query, DashboardHandler handler) override {
    asio::post(applying_, [this, query = std::move(query), handler = std::move(handler)] {
      let_time_pass();
      asio::post(reporting_,
                 [this, handler, ingest = ingest_rate_.seconds(),
                  view = read_state([&] { return report::DashboardView(engine_, query); })] {
                   std::optional<v1::Dashboard> found;
                   if (view) found = read_state([&] { return view->finish(); });
                   if (found) found->mutable_ingest()->Add(ingest.begin(), ingest.end());
                   handler(std::move(found));
                 });
    });
  }

  void stop_waiting() override {
    if (state_.forecasts) state_.forecasts->stop_waiting();
  }

  void close() override {
    applying_.join();
    syncing_.join();
    reporting_.join();
    predicting_.join();
    driver_.flush();
    failure_.rethrow();
    state_.close();
    if (state_.forecasts) report_unwritten(*state_.forecasts);
  }

 private:
  /// Runs work that changes no series, so that a lack of memory for it need not stop the server.
  /// Empty if there was such a lack, or the backend has failed.
  template <class Work>
  std::optional<std::invoke_result_t<Work>> read_state(const Work& work) {
    std::optional<std::invoke_result_t<Work>> result;
    failure_.guard([&] {
      try {
        result.emplace(work());
      } catch (const std::bad_alloc&) {
        if (is_partition_) throw;
        if (!warned_of_reading_.test_and_set()) log_text("there is no memory for some answers");
      }
    });
    return result;
  }

  void report_unwritten(const ForecastQueue& forecasts) const {
    if (const std::uint64_t lines = forecasts.unwritten_lines(); lines > 0) {
      const std::string text = fmt::format("--forecasts: {} rows were not written", lines);
      if (!state_.folder && !forecasts.failure()) throw std::runtime_error(text);
      log_text(state_.folder ? text + "; the next run writes them" : text);
    }
    if (forecasts.failure()) std::rethrow_exception(forecasts.failure());
  }

  /// A partition cannot refuse a frame, since nobody would send it again.
  [[nodiscard]] bool out_of_memory() const {
    return !is_partition_ && MemoryBudget::of_process().status().exhausted;
  }

  /// Frames stay queued while too many forecasts are unwritten, so questions are still answered.
  void apply_submitted() {
    const std::optional<ForecastQueue>& forecasts = state_.forecasts;
    while (queue_.taken() < submitted_) {
      const bool full = forecasts && forecasts->full();
      if (full && !forecasts->abandoned() && !failure_.happened()) return;
      const bool may_gather = state_.folder && !engine_.options().strict;
      const std::size_t values =
          std::min({std::max(engine_.preferred_values(), may_gather ? kValuesBesideLog : 0),
                    forecasts ? kValuesWithForecasts : SIZE_MAX, most_values_});
      std::string_view refusal = full ? kForecastsStalled : "";
      if (out_of_memory()) {
        refusal = kOutOfMemory;
        warn_of_memory("no records are taken");
      }
      apply(queue_.take(values), std::string(refusal));
    }
  }

  /// With a `refusal`, the producers are told to send the frames again.
  void apply(const sources::Frames& frames, const std::string& refusal) {
    sources::Frames fresh;
    for (const auto& frame : frames) {
      SubmittedFrame& item = submitted(frame);
      ask_to_retry(refusal, item.reply);
      if (refusal.empty() && admit(item)) fresh.push_back(frame);
      item.submission.feed->broken = !item.reply.error().empty();
    }
    const std::string failure = failure_.guard([&] {
      apply_and_log(fresh);
      for (const auto& frame : fresh) submitted(frame).reply = state_.record_reply(*frame);
      checkpoint_if_due();
    });
    for (const auto& frame : frames) {
      SubmittedFrame& item = submitted(frame);
      if (item.reply.repeated() && item.reply.error().empty() && !is_partition_ &&
          storage::RequestMarks::covers(item.frame))
        item.reply = state_.requests.reply_to(item.frame);
      if (item.reply.error().empty()) ask_to_retry(failure, item.reply);
      if (!item.reply.error().empty()) item.submission.feed->broken = true;
      answer(item, failure.empty());
    }
  }

  /// Returns true if the engine is to take the frame. Otherwise its reply says why not.
  bool admit(SubmittedFrame& item) {
    const bool request = storage::RequestMarks::covers(item.frame);
    try {
      if (item.submission.feed->broken) throw InputError("an earlier frame failed");
      if (item.failure) std::rethrow_exception(item.failure);
      if (is_position_query(item.frame)) {
        if (const auto known = state_.producers.files().find(item.frame.position().file()))
          *item.reply.mutable_position() = *known;
        return false;
      }
      item.reply.set_conflict(request && !is_partition_ && state_.requests.conflicts(item.frame));
      if (item.reply.conflict()) throw InputError("this Idempotency-Key was used for another body");
      item.reply.set_repeated(request ? !state_.requests.is_new(item.frame)
                                      : !state_.producers.is_new(item.frame, is_partition_));
      if (!item.reply.repeated() && state_.producers.files().drop_applied(item.frame))
        item.batch = formats::decode(item.frame, inputs());
    } catch (const std::bad_alloc&) {
      ask_to_retry(std::string(kOutOfMemory), item.reply);
    } catch (const std::exception& error) {
      item.reply.set_error(error.what());
    }
    if (item.reply.repeated() || !item.reply.error().empty()) return false;
    last_arrival_ = std::max(last_arrival_, wall_time());
    item.frame.set_arrival(item.submission.arrival.value_or(last_arrival_));
    item.batch.arrival = item.frame.arrival();
    request ? state_.requests.note(item.frame) : state_.producers.note(item.frame);
    return true;
  }

  void apply_and_log(const sources::Frames& frames) {
    const auto append = [&] {
      for (const auto& frame : frames) state_.folder->append(frame->frame);
    };
    if (!limit_keys(frames)) {
      const std::size_t threads = frames.size() > 1 ? engine_.options().threads : 1;
      parallel_for(state_.folder ? 2 : 1, threads,
                   [&](std::size_t task) { task == 0 ? driver_.apply(frames) : append(); });
      return state_.memory.set_keys(engine_.size());
    }
    driver_.apply(frames);
    state_.memory.set_keys(engine_.size());
    for (const auto& frame : frames) {
      if (lacked_room_for_keys(frame->outcome)) {
        warn_of_memory("records of new keys are rejected");
        continue;
      }
      // A limit that rejected nothing is not logged: it would bind a replay with another --by.
      frame->frame.clear_key_limit();
    }
    if (state_.folder) append();
  }

  /// Returns whether the frames could bring more keys than there is room for, and have been marked.
  bool limit_keys(const sources::Frames& frames) {
    std::uint64_t records = 0;
    for (const auto& frame : frames) records += frame->batch.size();
    const std::uint64_t room =
        key_columns().empty() ? records : state_.memory.room_for_keys(is_partition_);
    const bool limited = room < records && engine_.size() + room < engine_.model().max_keys;
    for (const auto& frame : frames) {
      frame->batch.key_limit = limited ? engine_.size() + room : SIZE_MAX;
      limited ? frame->frame.set_key_limit(frame->batch.key_limit) : frame->frame.clear_key_limit();
    }
    return limited;
  }

  void warn_of_memory(std::string_view consequence) {
    const auto now = std::chrono::steady_clock::now();
    if (consequence == last_warning_ && now < warned_ + kBetweenMemoryWarnings) return;
    last_warning_ = consequence;
    warned_ = now;
    const MemoryBudget::Status status = MemoryBudget::of_process().status();
    log_line("{}: {} MB of memory are in use and {} MB reserved for keys to grow; {} {} MB",
             consequence, status.used / 1'000'000, status.reserved / 1'000'000,
             status.exhausted ? "the system allows" : "--memory is",
             (status.exhausted ? MemoryBudget::of_process().limit() : status.budget) / 1'000'000);
  }

  void checkpoint_if_due() {
    if (!state_.folder) return;
    state_.folder->checkpoint_if_due(engine_, state_.producers);
    // What changes during a checkpoint is held twice.
    MemoryBudget& budget = MemoryBudget::of_process();
    if (budget.status().used > std::min(budget.budget(), budget.limit() / 2) / 2)
      state_.folder->finish_checkpoint();
  }

  /// `logged` is false if the last frames may be missing from the log.
  void answer(SubmittedFrame& item, bool logged) {
    item.batch = {};
    item.frame = {};
    item.submission.applied();
    if (!state_.folder && !state_.forecasts) return item.submission.answered(std::move(item.reply));
    asio::post(syncing_,
               [this, answered = std::move(item.submission.answered), reply = std::move(item.reply),
                entries = state_.folder ? state_.folder->position() : 0,
                lines = state_.forecasts && logged ? state_.forecasts->lines() : 0]() mutable {
                 // One sync covers every frame written by then, so most find theirs done.
                 if (entries > synced_)
                   ask_to_retry(failure_.guard([this] { synced_ = state_.folder->sync(); }), reply);
                 // A row is written only once a crash cannot undo its record.
                 if (state_.forecasts) write_forecasts(entries <= synced_ ? lines : 0);
                 answered(std::move(reply));
               });
  }

  void write_forecasts(std::uint64_t lines) {
    ForecastQueue& forecasts = *state_.forecasts;
    if (!forecasts.abandoned()) {
      forecasts.write_until(lines);
      // The state is sound, so the backend has not failed, and close() stores it.
      if (forecasts.failure()) stop_server_(forecasts.failure());
    }
    asio::post(applying_, [this] { apply_submitted(); });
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

  LiveState state_;
  Engine& engine_ = state_.engine;  // NOLINT(*-avoid-const-or-ref-data-members)
  Driver driver_{engine_};
  sources::DecodeQueue queue_;
  IngestRate ingest_rate_;
  RejectionSink rejections_;
  bool is_partition_;
  std::size_t most_values_ = LiveState::most_values_in_step();
  std::uint64_t submitted_ = 0;  // Frames that the applying thread has been told of.
  std::int64_t last_arrival_ = 0;
  std::string_view last_warning_;
  std::chrono::steady_clock::time_point warned_;
  std::uint64_t synced_ = 0;   // The syncing thread's.
  report::Reporter reporter_;  // The reporting thread's.

  std::atomic_flag warned_of_reading_;
  FailureHandler stop_server_;
  Failure failure_;

  // Last, so that they end first.
  asio::thread_pool predicting_{1};
  asio::thread_pool reporting_{1};
  asio::thread_pool syncing_{1};
  asio::thread_pool applying_{1};
};

}  // namespace

void check_local_backend(const BackendOptions& options) {
  const Plan plan(options.model);
  if (!options.state.empty()) storage::StateFolder::check(options.state, plan.model);
  if (!options.save.empty()) std::ignore = SavedState(options.save, options.model);
  if (options.forecasts != "-" && std::filesystem::is_regular_file(options.forecasts))
    std::ignore = open_for_forecasts(options.forecasts, O_RDWR);
}

std::unique_ptr<LocalBackend> make_local_backend(const BackendOptions& options,
                                                 const FailureHandler& failed,
                                                 std::optional<storage::StoredState> start) {
  return std::make_unique<ThreadedBackend>(options, failed, std::move(start));
}

}  // namespace tauline::backend
