#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "cluster/keeper.hpp"

namespace tauline::cluster {

/// Speaks for this worker's partitions: publishes their bulletins, and answers questions.
class Herald {
 public:
  Herald(const Cluster& cluster, const Keeper& keeper, Duration interval,
         const FailureHandler& failed);

 private:
  /// Returns the time to wait until the next.
  Duration announce();
  void fill(net::LocalStation& station, v1::Bulletin& bulletin) const;
  void answer(const v1::Question& question, const std::string& reply);

  const Cluster* cluster_;
  const Keeper* keeper_;
  Duration interval_;
  Duration last_round_{};
  std::mutex mutex_;
  std::map<std::uint32_t, std::uint64_t> sent_;  // Each partition's last content.
  std::jthread announcing_;
  std::jthread answering_;
};

}  // namespace tauline::cluster
