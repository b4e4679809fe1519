#pragma once

#include <future>

#include "net/station.hpp"
#include "storage/state_file.hpp"

namespace tauline::net {

/// A live engine in this process.
class LocalStation : public Station {
 public:
  using Station::Station;

  /// From now on, for a dashboard.
  virtual void keep_history() = 0;

  struct Held {
    model::Pipeline pipeline;
    v1::StateHeader header;  ///< With the producers.
  };
  /// A copy of the state once everything delivered so far is applied; empty if the station has
  /// failed.
  [[nodiscard]] virtual std::future<std::optional<Held>> hold() = 0;
};

/// Goes on from `start` or the state folder, if there is one. `failed` is called once if the
/// station cannot go on.
[[nodiscard]] std::unique_ptr<LocalStation> make_local_station(
    const StationOptions& options, FailureHandler failed,
    std::optional<storage::StoredState> start = {});

}  // namespace tauline::net
