#pragma once

#include <optional>
#include <string>

#include "backend/backend.hpp"
#include "backend/driver.hpp"
#include "backend/local/forecast_queue.hpp"
#include "backend/local/saved_state.hpp"
#include "backend/memory_budget.hpp"
#include "storage/request_marks.hpp"
#include "storage/state_folder.hpp"

namespace tauline::backend {

/// What a local backend carries from one run to the next: it is recovered on construction, and
/// stored by close(). For the applying thread.
class LiveState {
 public:
  /// Goes on from `start`, the state folder or the saved file. Throws std::invalid_argument if the
  /// folder's state does not fit in memory, since starting again would not help.
  LiveState(const BackendOptions& options, std::optional<storage::StoredState> start);
  LiveState(const LiveState&) = delete;
  LiveState(LiveState&&) = delete;
  LiveState& operator=(const LiveState&) = delete;
  LiveState& operator=(LiveState&&) = delete;
  ~LiveState() = default;

  /// Opens --forecasts, unless recovery has.
  void open_outputs();
  /// Adds the marks by which repeated frames are known.
  void store_marks_in(v1::StateHeader& header) const;
  /// Writes the checkpoint and the saved file.
  void close();

  /// What the frame's producer is told, once it is applied. It is kept if a retry will need it.
  v1::Reply record_reply(const sources::FrameInFlight& frame);
  /// The most values to apply in one step, so that a step takes a small share of the memory.
  [[nodiscard]] static std::size_t most_values_in_step();

  Engine engine;
  storage::Producers producers;
  storage::RequestMarks requests;
  MemoryBudget::Account memory;
  std::optional<ForecastQueue> forecasts;
  std::optional<storage::StateFolder> folder;

 private:
  class RecoverySink;

  void reset(const BackendOptions& options);
  void go_on_from(storage::StoredState state);
  void recover(const BackendOptions& options);
  /// With `fewer_keys`, the log is replayed within the memory budget instead of exactly.
  void open_folder(const BackendOptions& options, bool fewer_keys);

  std::optional<SavedState> saved_;
  std::string lineage_;
};

}  // namespace tauline::backend
