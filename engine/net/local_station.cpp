#include "net/local_station.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <boost/asio/packaged_task.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <chrono>
#include <deque>

#include "formats/decode.hpp"
#include "formats/forecast_csv.hpp"
#include "formats/rejection_log.hpp"
#include "model/parallel.hpp"
#include "model/pipeline.hpp"
#include "net/failure.hpp"
#include "net/inbox.hpp"
#include "storage/state_folder.hpp"
#include "tauline/error.hpp"
#include "tauline/state.hpp"

namespace tauline::net {
namespace {

namespace asio = boost::asio;
constexpr std::size_t kIngestSeconds = 300;
constexpr std::size_t kValuesBesideLog = 100'000;  // Worth writing the log on another thread.

EngineOptions live(const StationOptions& options) {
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

/// One thread applies frames, one waits for the disk, one solves snapshots.
class ThreadedStation : public LocalStation {
 public:
  ThreadedStation(const StationOptions& options, FailureHandler failed,
                  std::optional<storage::StoredState> start)
      : LocalStation(options),
        engine_(options.model, live(options)),
        inbox_(inputs(), options.engine.threads),
        save_(options.save),
        may_skip_(options.producers_may_skip),
        failure_(std::move(failed)) {
    if (start) {
      start->engine.pipeline().configure_like(engine_.pipeline());
      engine_ = std::move(start->engine);
      producers_ = storage::Producers(start->header);
    }
    if (!options.state.empty())
      folder_.emplace(options.state, options.retention, engine_, producers_);
    if (options.forecasts.empty()) return;
    // A server that resumes must not wipe what it wrote before.
    forecasts_ =
        storage::File(options.forecasts, O_WRONLY | O_CREAT | (folder_ ? O_APPEND : O_TRUNC));
    if (forecasts_.size() == 0)
      forecasts_.write(formats::forecast_header(engine_.pipeline().plan()));
  }

  void deliver(Delivery delivery) override {
    asio::post(applying_, [this, number = inbox_.push(std::move(delivery))] {
      const bool may_gather = folder_ && !engine_.pipeline().options().strict;
      apply(inbox_.take(
          number, std::max(engine_.pipeline().appetite(), may_gather ? kValuesBesideLog : 0)));
    });
  }

  [[nodiscard]] bool hungry() const override { return inbox_.hungry(); }

  std::future<std::optional<Held>> hold() override {
    return asio::post(applying_, std::packaged_task<std::optional<Held>()>([this] {
                        std::optional<Held> held;
                        failure_.guard([&] {
                          let_time_pass();
                          held = {engine_.pipeline(), {}};
                          producers_.store_in(held->header);
                        });
                        return held;
                      }));
  }

  void keep_history() override {
    asio::post(applying_, [this] { engine_.pipeline().keep_history(); });
  }

  void report(ReportHandler handler) override {
    asio::post(applying_, [this, handler = std::move(handler)]() mutable {
      let_time_pass();
      asio::post(reporting_,
                 [this, handler = std::move(handler), capture = engine_.now().capture()]() mutable {
                   std::optional<model::Report> report;
                   failure_.guard([&] { report = reporter_.report(std::move(capture)); });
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

  void dashboard(model::DashboardQuery query, DashboardHandler handler) override {
    asio::post(applying_, [this, query = std::move(query), handler = std::move(handler)] {
      let_time_pass();
      count_ingest(wall_time(), {});
      asio::post(reporting_, [this, handler, ingest = ingest_,
                              overview = model::Overview(engine_.pipeline(), query)] {
        std::optional<v1::Dashboard> found;
        failure_.guard([&] { found = overview.finish(); });
        if (found) found->mutable_ingest()->Add(ingest.begin(), ingest.end());
        handler(std::move(found));
      });
    });
  }

  void close() override {
    applying_.join();
    syncing_.join();
    reporting_.join();
    rejections_.flush();
    failure_.rethrow();
    if (folder_) folder_->checkpoint(engine_, producers_);
    if (!save_.empty()) save(engine_, save_);
  }

 private:
  void apply(const std::vector<std::shared_ptr<Inbox::Letter>>& letters) {
    if (letters.empty()) return;
    std::vector<v1::Reply> replies(letters.size());
    std::vector<std::size_t> fresh;
    for (std::size_t i = 0; i < letters.size(); ++i) {
      if (admit(*letters[i], replies[i])) fresh.push_back(i);
      letters[i]->delivery.feed->broken = !replies[i].error().empty();
    }
    std::vector<const Batch*> batches(fresh.size());
    std::ranges::transform(fresh, batches.begin(),
                           [&](std::size_t i) { return &letters[i]->batch; });
    const std::string failure = failure_.guard([&] {
      std::vector<Outcome> outcomes;
      const std::size_t threads = fresh.size() > 1 ? engine_.pipeline().options().threads : 1;
      model::parallel_for(folder_ ? 2 : 1, threads, [&](std::size_t task) {
        if (task == 0) outcomes = engine_.pipeline().add(batches);
        for (std::size_t k = 0; task == 1 && k < fresh.size(); ++k)
          folder_->append(letters[fresh[k]]->delivery.frame);
      });
      if (folder_) folder_->checkpoint_if_due(engine_, producers_);
      for (std::size_t k = 0; k < fresh.size(); ++k)
        replies[fresh[k]] = tell(*letters[fresh[k]], outcomes[k]);
    });
    for (std::size_t i = 0; i < letters.size(); ++i) {
      if (!failure.empty() && replies[i].error().empty()) ask_to_retry(failure, replies[i]);
      if (!replies[i].error().empty()) letters[i]->delivery.feed->broken = true;
      answer(*letters[i], std::move(replies[i]));
    }
  }

  /// Returns true if the engine is to take the frame.
  bool admit(Inbox::Letter& letter, v1::Reply& reply) {
    v1::Frame& frame = letter.delivery.frame;
    reply.set_error(letter.delivery.feed->broken ? "an earlier frame failed" : letter.error);
    if (!reply.error().empty()) return false;
    try {
      reply.set_repeated(!producers_.is_new(frame, may_skip_));
    } catch (const InputError& error) {
      reply.set_error(error.what());
    }
    if (reply.repeated() || !reply.error().empty()) return false;
    last_arrival_ = std::max(last_arrival_, wall_time());
    frame.set_arrival(letter.delivery.arrival.value_or(last_arrival_));
    letter.batch.arrival = frame.arrival();
    producers_.note(frame);
    return true;
  }

  void answer(Inbox::Letter& letter, v1::Reply reply) {
    const Delivery done{
        {}, {}, std::move(letter.delivery.applied), std::move(letter.delivery.answered)};
    letter.batch = {};
    letter.delivery = {};
    done.applied();
    if (!folder_) return done.answered(std::move(reply));
    asio::post(syncing_, [this, done, reply, entries = folder_->position()]() mutable {
      // One sync covers every frame written by then, so most find theirs done.
      if (entries > synced_)
        ask_to_retry(failure_.guard([this] { synced_ = folder_->sync(); }), reply);
      done.answered(std::move(reply));
    });
  }

  v1::Reply tell(const Inbox::Letter& letter, const Outcome& outcome) {
    count_ingest(last_arrival_, outcome);
    if (outcome.accepted > 0) last_accepted_ = last_arrival_;

    if (!outcome.notice.empty()) spdlog::warn("{}", outcome.notice);
    for (const Rejection& rejection : outcome.rejections) {
      rejections_.report(letter.delivery.feed->name, rejection);
    }
    if (!outcome.forecasts.rows.empty()) {
      std::string rows;
      formats::append_forecasts(engine_.pipeline().plan(), letter.batch, outcome.forecasts,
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
  Inbox inbox_;
  storage::Producers producers_;
  std::optional<storage::StateFolder> folder_;
  storage::File forecasts_;
  std::filesystem::path save_;
  bool may_skip_;
  formats::RejectionLog rejections_;
  std::deque<v1::IngestSecond> ingest_;
  std::int64_t last_arrival_ = 0;
  std::int64_t last_accepted_ = wall_time();
  std::uint64_t synced_ = 0;  // The syncing thread's.
  model::Reporter reporter_;  // The reporting thread's.

  Failure failure_;

  // Last, so that they end first; each hands work only to those declared before it.
  asio::thread_pool reporting_{1};
  asio::thread_pool syncing_{1};
  asio::thread_pool applying_{1};
};

}  // namespace

std::unique_ptr<LocalStation> make_local_station(const StationOptions& options,
                                                 FailureHandler failed,
                                                 std::optional<storage::StoredState> start) {
  return std::make_unique<ThreadedStation>(options, std::move(failed), std::move(start));
}

}  // namespace tauline::net
