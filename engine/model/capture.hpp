#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "model/series.hpp"

namespace tauline::model {

struct Counts {
  std::uint64_t accepted = 0;
  std::array<std::uint64_t, kReasons> rejected{};
  std::uint64_t expired_keys = 0;
  void serialize(auto& archive) { archive(accepted, rejected, expired_keys); }
};

/// One series of a snapshot, not yet solved.
struct View {
  Shared<Series::Identity> identity;
  WindowPanes contents;
  bool closed = false;
  std::shared_ptr<const Series> sleeper;  ///< Stands for the contents, if the series is asleep.
};

/// All of the view's records as one pane.
[[nodiscard]] inline Pane merged(const Plan& plan, const View& view) {
  return view.sleeper ? merged(plan, view.sleeper->awake(plan).timeline().panes())
                      : merged(plan, view.contents.panes);
}

struct Capture {
  std::shared_ptr<const Plan> plan;
  std::shared_ptr<const Layout> layout;
  EngineOptions options;
  Counts counts;
  std::vector<View> views;  ///< In no order.
};

}  // namespace tauline::model
