#pragma once

#include <future>

#include "backend/backend.hpp"
#include "storage/state_file.hpp"

namespace tauline::backend {

/// A live engine in this process.
class LocalBackend : public Backend {
 public:
  using Backend::Backend;

  /// From now on, for a dashboard.
  virtual void keep_history() = 0;

  /// A copy of the state once everything submitted so far is applied, with the producers in its
  /// header; empty if the backend has failed.
  [[nodiscard]] virtual std::future<std::optional<storage::StoredState>> copy_state() = 0;
};

/// Goes on from `start` or the state folder, if there is one. `failed` is called once if the
/// backend cannot go on.
[[nodiscard]] std::unique_ptr<LocalBackend> make_local_backend(
    const BackendOptions& options, FailureHandler failed,
    std::optional<storage::StoredState> start = {});

}  // namespace tauline::backend
