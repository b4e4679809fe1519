#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <future>
#include <optional>

#include "sources/source.hpp"
#include "storage/log_reader.hpp"
#include "storage/log_writer.hpp"
#include "storage/producers.hpp"
#include "tauline/engine.hpp"

namespace tauline::storage {

inline constexpr std::uint64_t kDefaultRetention = 1'000'000'000;
inline constexpr std::uint64_t kLeastRetention = 1'000'000;

[[nodiscard]] std::filesystem::path checkpoint_path(const std::filesystem::path& folder);
/// Whether a server keeps, or has kept, its state there.
[[nodiscard]] bool is_state_folder(const std::filesystem::path& folder);

/// A server's `--state`: a record log, and a checkpoint of the engine at some entry of it. The
/// thread that uses the engine calls everything but append() and sync().
class StateFolder {
 public:
  /// Applies the frames of a source to the engine.
  using Replayer = std::function<void(sources::Source&)>;

  /// For what a checkpoint holds beside the engine and the producers. Each may be empty.
  struct Hooks {
    /// Gets the checkpoint's header, if there is one, before the log is replayed.
    std::function<void(const v1::StateHeader&)> restore;
    /// Adds to the header of a new checkpoint.
    std::function<void(v1::StateHeader&)> store;
    /// Runs on another thread, before that checkpoint is written.
    std::function<void()> sync;
  };

  /// Throws InputError if the folder is in use or holds another model. It changes nothing.
  static void check(const std::filesystem::path& folder, const Model& model);

  /// Locks the folder, and brings `engine` and `producers` to where its last server left off.
  /// Throws InputError, having changed nothing, if it is in use, damaged or of another model.
  /// A new folder starts from what `engine` holds.
  StateFolder(std::filesystem::path folder, std::uint64_t retention, Engine& engine,
              Producers& producers, const Replayer& replay, Hooks hooks = {});

  /// May run while the engine takes the frame.
  void append(const v1::Frame& frame);
  [[nodiscard]] std::uint64_t position() const { return log_->position(); }
  /// Returns the entries that are now safe.
  std::uint64_t sync() { return log_->sync(); }

  /// Call after the engine has taken a frame. Checkpoints are written in the background; a failure
  /// is thrown from a later call.
  void checkpoint_if_due(const Engine& engine, const Producers& producers);
  /// Returns once the checkpoint covers the whole log.
  void checkpoint(const Engine& engine, const Producers& producers);
  /// Makes the next checkpoint() write one, although the log may not have grown.
  void mark_checkpoint_stale() { stale_ = true; }
  /// Waits for the checkpoint that is being written, if any.
  void finish_checkpoint();

 private:
  std::uint64_t recover(Engine& engine, Producers& producers, const Replayer& replay);
  void start_checkpoint(const Engine& engine, const Producers& producers, std::uint64_t position);
  void drop_old_segments(std::uint64_t position) const;

  std::filesystem::path folder_;
  std::uint64_t retention_;
  Hooks hooks_;
  bool stale_ = false;
  std::uint64_t bytes_since_checkpoint_ = 0;
  std::uint64_t checkpoint_bytes_ = 0;
  File lock_;
  std::unique_ptr<LogWriter> log_;
  std::future<void> checkpointing_;  // Last, so that it ends before the rest goes.
};

}  // namespace tauline::storage
