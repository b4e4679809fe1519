#pragma once

#include "net/station.hpp"
#include "storage/state_file.hpp"

namespace tauline::net {

/// A live engine in this process.
class LocalStation : public Station {
 public:
  using Station::Station;

  /// Hands over a copy of the state, with its producers, once everything delivered is applied.
  virtual void hold(std::function<void(model::Pipeline, v1::StateHeader)> handler) = 0;
};

/// Goes on from `start` or the state folder, if there is one. `failed` is called once if the
/// station cannot go on.
[[nodiscard]] std::unique_ptr<LocalStation> make_local_station(
    const StationOptions& options, std::function<void()> failed,
    std::optional<storage::StoredState> start = {});

}  // namespace tauline::net
