#pragma once

#include <future>

#include "backend/backend.hpp"
#include "storage/state_file.hpp"

namespace tauline::backend {

/// A live engine in this process.
class LocalBackend : public Backend {
 public:
  using Backend::Backend;

  /// Keeps each key's last records from now on, for a dashboard.
  virtual void keep_history() = 0;

  /// A copy of the state once everything submitted so far is applied, with the producers in its
  /// header; empty if the backend has failed.
  [[nodiscard]] virtual std::future<std::optional<storage::StoredState>> copy_state() = 0;
};

/// Throws if the model is invalid, or one of its files is in use or of another model. It changes
/// nothing.
void check_local_backend(const BackendOptions& options);

/// Goes on from `start`, the state folder or the saved file, if there is one. `failed` is called if
/// the backend cannot go on.
[[nodiscard]] std::unique_ptr<LocalBackend> make_local_backend(
    const BackendOptions& options, const FailureHandler& failed,
    std::optional<storage::StoredState> start = {});

}  // namespace tauline::backend
