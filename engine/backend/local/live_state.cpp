#include "backend/local/live_state.hpp"

#include "report/rejection_log.hpp"
#include "util/log.hpp"
#include "util/unique_name.hpp"

namespace tauline::backend {
namespace {

// A worker has many partitions, and stores each one's marks every few seconds.
constexpr std::size_t kRequestsInPartition = storage::RequestMarks::kMostRemembered / 8;

EngineOptions live_options(const BackendOptions& options) {
  EngineOptions engine = options.engine;
  engine.closed_windows = false;
  engine.forecasts = !options.forecasts.empty();
  return engine;
}

bool holds_state(const std::filesystem::path& folder) {
  return std::filesystem::is_directory(folder) &&
         (std::filesystem::exists(storage::checkpoint_path(folder)) ||
          !storage::list_segments(folder).empty());
}

}  // namespace

/// Restores the replies to requests, and ends a recovery before the system would end the process.
class LiveState::RecoverySink : public Sink {
 public:
  explicit RecoverySink(LiveState& state) : state_(&state) {}

  void take(const sources::Frames& frames) override {
    for (const auto& frame : frames) {
      if (storage::RequestMarks::covers(frame->frame)) state_->record_reply(*frame);
    }
    // A server stops taking records at this point, so its own log gets a little further.
    MemoryBudget& budget = MemoryBudget::of_process();
    const MemoryBudget::Status status = budget.status();
    if (!status.exhausted) {
      used_when_exhausted_ = status.used;
    } else if (status.used > used_when_exhausted_ + (budget.limit() / 10)) {
      throw std::bad_alloc();
    }
  }

 private:
  LiveState* state_;
  std::uint64_t used_when_exhausted_ = MemoryBudget::of_process().status().used;
};

LiveState::LiveState(const BackendOptions& options, std::optional<storage::StoredState> start)
    : engine(options.model, live_options(options)),
      requests(options.is_partition ? kRequestsInPartition
                                    : storage::RequestMarks::kMostRemembered),
      memory(options.model) {
  reset(options);
  if (!options.save.empty()) saved_.emplace(options.save, options.model);
  if (saved_ && saved_->exists() && !holds_state(options.state)) {
    start = saved_->read(engine.options());
    log_line("going on from {}", options.save.string());
  }
  if (start) go_on_from(*std::move(start));
  if (!options.state.empty()) recover(options);
  memory.set_keys(engine.size());
}

void LiveState::reset(const BackendOptions& options) {
  engine = Engine(options.model, live_options(options));
  producers = {};
  requests.restore({});
  memory.set_keys(0);
  if (!options.forecasts.empty()) forecasts.emplace(engine, options.forecasts, options.state);
}

void LiveState::go_on_from(storage::StoredState state) {
  state.engine.reconfigure(engine.model(), engine.options());
  engine = std::move(state.engine);
  producers = storage::Producers(state.header);
  requests.restore(state.header);
}

void LiveState::recover(const BackendOptions& options) {
  MemoryBudget& budget = MemoryBudget::of_process();
  std::error_code absent;
  const auto bytes = std::filesystem::file_size(storage::checkpoint_path(options.state), absent);
  const bool has_log = holds_state(options.state);
  for (const bool fewer_keys : {false, true}) {
    if ((!absent && bytes > budget.limit()) || (fewer_keys && !has_log)) break;
    try {
      return open_folder(options, fewer_keys);
    } catch (const std::bad_alloc&) {
      reset(options);
      budget.release_free_memory();
    }
  }
  throw std::invalid_argument(
      fmt::format("the state in {} does not fit in the {} MB of memory that this process may use; "
                  "nothing was changed",
                  options.state.string(), budget.limit() / 1'000'000));
}

void LiveState::open_folder(const BackendOptions& options, bool fewer_keys) {
  v1::StateHeader checkpoint;  // Only the fields that are needed after the replay.
  bool stored = false;
  storage::StateFolder::Hooks hooks;
  hooks.restore = [&](const v1::StateHeader& header) {
    checkpoint.set_lineage(header.lineage());
    checkpoint.set_log_entries(header.log_entries());
    stored = !header.lineage().empty() && header.has_forecasts() == forecasts.has_value();
    requests.restore(header);
    if (forecasts) forecasts->restore(header);
  };
  hooks.store = [this](v1::StateHeader& header) {
    header.set_lineage(lineage_);
    requests.store_in(header);
    if (forecasts) forecasts->store_in(header);
  };
  hooks.sync = [this] {
    if (forecasts) forecasts->sync();
  };
  const auto replay = [&](sources::Source& log) {
    if (fewer_keys) {
      memory.set_keys(engine.size());
      Model model = engine.model();
      model.max_keys = std::clamp<std::size_t>(engine.size() + memory.room_for_keys(), 1,
                                               options.model.max_keys);
      engine.reconfigure(model, engine.options());
      log_line(
          "{} does not fit in memory; recovering at most {} keys. The log still has the "
          "records of the others, which now count as rejected",
          options.state.string(), model.max_keys);
      stored = false;
    }
    RecoverySink recovery(*this);
    Driver driver(engine);
    driver.limit_gathering(most_values_in_step());
    driver.add_sink(recovery);
    if (forecasts) driver.add_sink(*forecasts);
    sources::Control control;
    const std::size_t checkpointed_keys = engine.size();
    driver.run(log, options.state, control);
    if (!fewer_keys && engine.size() > checkpointed_keys &&
        !MemoryBudget::of_process().fits_snapshot(engine.size()))
      throw std::bad_alloc();
    lineage_ = saved_ ? saved_->lineage_for(checkpoint, engine) : checkpoint.lineage();
    if (lineage_.empty()) lineage_ = unique_name();
    if (forecasts) forecasts->open(false);
  };
  folder.emplace(options.state, options.retention, engine, producers, replay, std::move(hooks));
  if (stored) return;
  folder->mark_checkpoint_stale();
  folder->checkpoint(engine, producers);
}

void LiveState::open_outputs() {
  // A server that goes on from a state must not wipe the rows that led to it.
  if (forecasts && !folder) forecasts->open(!saved_ || !saved_->exists());
}

void LiveState::store_marks_in(v1::StateHeader& header) const {
  producers.store_in(header);
  requests.store_in(header);
}

void LiveState::close() {
  v1::StateHeader header;
  if (folder) {
    folder->checkpoint(engine, producers);
    header.set_lineage(lineage_);
    header.set_log_entries(folder->position());
  }
  if (!saved_) return;
  store_marks_in(header);
  saved_->write(engine, std::move(header));
}

v1::Reply LiveState::record_reply(const sources::FrameInFlight& frame) {
  v1::Reply reply = reply_to(frame.outcome);
  if (engine.options().strict && !frame.outcome.rejections.empty())
    reply.set_error(report::describe("--strict", frame.outcome.rejections.front()));
  if (storage::RequestMarks::covers(frame.frame)) requests.note(frame.frame, reply);
  return reply;
}

std::size_t LiveState::most_values_in_step() {
  // A value may cost this much, if its record starts a key.
  constexpr std::uint64_t kBytesPerValue = 4000;
  MemoryBudget& budget = MemoryBudget::of_process();
  return std::min(budget.budget(), budget.limit() / 2) / kBytesPerValue;
}

}  // namespace tauline::backend
