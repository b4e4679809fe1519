#pragma once

#include <cstdint>
#include <memory>
#include <tuple>
#include <vector>

#include "pipeline/engine_view.hpp"
#include "tauline/v1/snapshot.pb.h"
#include "util/hash_tables.hpp"

namespace tauline::report {

/// A snapshot whose series may be shared with the ones before and after it.
struct Report {
  v1::Snapshot totals;
  std::vector<std::shared_ptr<const v1::Series>> series;
  double seconds = 0;      ///< That solving it took.
  std::size_t reused = 0;  ///< Series that it shares with the report before it.
};

/// Solves one view of an engine after another, and only the series that have changed in between.
class Reporter {
 public:
  /// Lets go of each series as soon as it is solved, which spares the engine copying it.
  [[nodiscard]] Report report(EngineView engine);

 private:
  // Series, window, records, terms, closed.
  using Version = std::tuple<std::uint64_t, std::int64_t, std::uint64_t, std::size_t, bool>;

  absl::flat_hash_map<Version, std::shared_ptr<const v1::Series>> solved_;
};

}  // namespace tauline::report
