#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "series/series.hpp"

namespace tauline {

struct Counts {
  std::uint64_t accepted = 0;
  std::vector<std::uint64_t> rejected = std::vector<std::uint64_t>(kReasons);  ///< By reason.
  std::uint64_t expired_keys = 0;
  void serialize(auto& archive) {
    archive(accepted, rejected, expired_keys);
    rejected.resize(kReasons);  // An earlier release may have had fewer.
  }
};

/// One series of a snapshot, not yet solved.
struct SeriesView {
  Shared<Series::Identity> identity;
  WindowPanes contents;
  bool closed = false;
  std::shared_ptr<const Series>
      deferred;  ///< Stands for the contents, if the series has only a backlog.
};

/// All of the view's records as one pane.
[[nodiscard]] inline Pane merged(const Plan& plan, const SeriesView& view) {
  return view.deferred ? merged(plan, view.deferred->caught_up(plan).timeline().panes())
                       : merged(plan, view.contents.panes);
}

/// All that a snapshot is solved from. It shares the summaries, and any thread may read it.
struct EngineView {
  std::shared_ptr<const Plan> plan;
  std::shared_ptr<const Layout> layout;
  EngineOptions options;
  Counts counts;
  std::vector<SeriesView> views;  ///< In no order.
};

}  // namespace tauline
