#include "storage/state_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "formula/plan.hpp"
#include "storage/request_marks.hpp"
#include "storage/state_file.hpp"
#include "tauline/error.hpp"
#include "util/log.hpp"

namespace tauline::storage {
namespace {

namespace fs = std::filesystem;
constexpr std::uint64_t kLargestSegment = 64'000'000;
// Bounds the time that recovery takes, unless the state is larger still.
constexpr std::uint64_t kBytesBetweenCheckpoints = 128'000'000;

/// Moves a torn tail to a file of its own.
void cut_off(const LogReader::TornTail& tail) {
  const File segment(tail.path, O_RDWR);
  std::string bytes(segment.size() - tail.offset, '\0');
  segment.seek(tail.offset);
  bytes.resize(segment.read(bytes));
  const File kept(tail.path.string() + ".torn", O_WRONLY | O_CREAT | O_TRUNC);
  kept.write(bytes);
  kept.sync();
  segment.truncate(tail.offset);
  log_line("{} ended in a torn write; {} bytes were moved to {}", tail.path.string(), bytes.size(),
           kept.path().filename().string());
}

/// The entries of the log that a checkpoint does not cover.
class UnappliedEntries : public sources::Source {
 public:
  UnappliedEntries(const fs::path& folder, std::uint64_t applied, Producers& producers)
      : folder_(folder), reader_(folder), position_(applied), producers_(&producers) {}

  std::optional<v1::Frame> next() override {
    while (reader_.next()) {
      if (reader_.position() <= position_) continue;
      require_from(reader_.position() - 1);
      v1::Frame frame = reader_.frame();
      bytes_ += frame.ByteSizeLong();
      if (!RequestMarks::covers(frame)) producers_->note(frame);
      ++position_;
      return frame;
    }
    require_from(reader_.position());
    return std::nullopt;
  }
  [[nodiscard]] bool live() const override { return false; }

  [[nodiscard]] const LogReader& reader() const { return reader_; }
  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  void require_from(std::uint64_t entry) const {
    if (entry <= position_) return;
    throw InputError(fmt::format("{}: entries {} to {} are in neither the checkpoint nor the log",
                                 folder_.string(), position_, entry - 1),
                     InputError::Code::kDamaged);
  }

  fs::path folder_;
  LogReader reader_;
  std::uint64_t position_;
  std::uint64_t bytes_ = 0;
  Producers* producers_;
};

File locked_folder(const fs::path& folder) {
  File lock(folder, O_RDONLY | O_DIRECTORY);
  if (lock.try_lock()) return lock;
  throw InputError(fmt::format("{} is in use by another server", folder.string()));
}

void require_model_of_folder(const fs::path& folder, const Model& model) {
  const std::string found = difference(read_model(checkpoint_path(folder)), model);
  if (found.empty()) return;
  throw InputError(fmt::format(
      "{0} holds another model: {1}. Use a new folder; `tauline replay {0}` can apply the new "
      "model to the recorded log",
      folder.string(), found));
}

}  // namespace

fs::path checkpoint_path(const fs::path& folder) { return folder / "checkpoint"; }

bool is_state_folder(const fs::path& folder) {
  std::error_code ignored;
  return fs::is_regular_file(synced_mark_path(folder), ignored) && !list_segments(folder).empty();
}

void StateFolder::check(const fs::path& folder, const Model& model) {
  if (!fs::exists(folder)) return;
  const File lock = locked_folder(folder);
  if (fs::exists(checkpoint_path(folder))) require_model_of_folder(folder, model);
}

StateFolder::StateFolder(fs::path folder, std::uint64_t retention, Engine& engine,
                         Producers& producers, const Replayer& replay, Hooks hooks)
    : folder_(std::move(folder)), retention_(retention), hooks_(std::move(hooks)) {
  if (fs::create_directories(folder_)) {
    fs::permissions(folder_, fs::perms::others_all, fs::perm_options::remove);
    sync_folder_of(fs::canonical(folder_));
  }
  lock_ = locked_folder(folder_);
  const std::uint64_t position = recover(engine, producers, replay);
  log_ = std::make_unique<LogWriter>(folder_, position, std::min(kLargestSegment, retention_ / 8));
}

std::uint64_t StateFolder::recover(Engine& engine, Producers& producers, const Replayer& replay) {
  const Engine wanted(engine.model(), engine.options());
  // What the engine brings counts as entry 0, so that the log is not taken for the whole history.
  std::uint64_t position = engine.size() > 0 ? 1 : 0;
  bool settled = false;  // Whether the checkpoint already has today's limits.
  if (fs::exists(checkpoint_path(folder_))) {
    require_model_of_folder(folder_, engine.model());
    // The log is replayed under the limits that held when it was written.
    EngineOptions options = wanted.options();
    options.strict = false;
    StoredState state = read_state(checkpoint_path(folder_), options);
    engine = std::move(state.engine);
    producers = Producers(state.header);
    if (hooks_.restore) hooks_.restore(state.header);
    position = state.header.log_entries();
    checkpoint_bytes_ = fs::file_size(checkpoint_path(folder_));
    settled = engine.model() == wanted.model() && state.header.strict() == wanted.options().strict;
  }

  UnappliedEntries entries(folder_, position, producers);
  replay(entries);
  position = entries.position();
  bytes_since_checkpoint_ = entries.bytes();
  const LogReader& reader = entries.reader();
  if (const auto& tail = reader.torn_tail()) cut_off(*tail);
  if (position < reader.synced()) {
    log_line("{}: entries {} to {} were acknowledged, but something has since cut them off the log",
             folder_.string(), position, reader.synced() - 1);
  }
  // What a killed server left may not have reached the disk yet.
  const std::vector<Segment> segments = list_segments(folder_);
  if (!segments.empty()) File(segments.back().path, O_RDONLY).sync();
  remove_drafts_of(checkpoint_path(folder_));

  // The replayer may have changed a limit.
  settled = settled && engine.model() == wanted.model();
  engine.reconfigure(wanted.model(), wanted.options());
  if (!settled) {
    start_checkpoint(engine, producers, position);
    finish_checkpoint();
  }
  return position;
}

void StateFolder::append(const v1::Frame& frame) { bytes_since_checkpoint_ += log_->append(frame); }

void StateFolder::checkpoint_if_due(const Engine& engine, const Producers& producers) {
  if (checkpointing_.valid() && checkpointing_.wait_for(Duration()) == std::future_status::ready) {
    finish_checkpoint();
  }
  if (bytes_since_checkpoint_ <
      std::min(retention_ / 4, kBytesBetweenCheckpoints + checkpoint_bytes_)) {
    return;
  }
  // Waiting for the one before is the back-pressure that keeps the log within its bound.
  finish_checkpoint();
  start_checkpoint(engine, producers, position());
}

void StateFolder::checkpoint(const Engine& engine, const Producers& producers) {
  finish_checkpoint();
  if (bytes_since_checkpoint_ > 0 || stale_) start_checkpoint(engine, producers, position());
  finish_checkpoint();
}

void StateFolder::start_checkpoint(const Engine& engine, const Producers& producers,
                                   std::uint64_t position) {
  bytes_since_checkpoint_ = 0;
  stale_ = false;
  v1::StateHeader header;
  header.set_log_entries(position);
  header.set_strict(engine.options().strict);
  producers.store_in(header);
  if (hooks_.store) hooks_.store(header);
  auto write = [this, header = std::move(header),
                state = std::make_unique<Engine>(engine)]() mutable {
    if (log_) log_->sync();
    if (hooks_.sync) hooks_.sync();
    write_state(checkpoint_path(folder_), *state, header);
    state.reset();
    drop_old_segments(header.log_entries());
  };
  checkpointing_ = std::async(std::launch::async, std::move(write));
}

void StateFolder::finish_checkpoint() {
  if (!checkpointing_.valid()) return;
  checkpointing_.get();
  checkpoint_bytes_ = fs::file_size(checkpoint_path(folder_));
}

void StateFolder::drop_old_segments(std::uint64_t position) const {
  const std::vector<Segment> segments = list_segments(folder_);
  std::uint64_t total = 0;
  for (const Segment& segment : segments) total += fs::file_size(segment.path);
  for (std::size_t s = 0; s + 1 < segments.size() && total > retention_; ++s) {
    if (segments[s + 1].first_entry > position) break;
    total -= fs::file_size(segments[s].path);
    fs::remove(segments[s].path);
    fs::remove(segments[s].path.string() + ".torn");
  }
}

}  // namespace tauline::storage
