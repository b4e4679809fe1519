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
};

struct Capture {
  std::shared_ptr<const Plan> plan;
  std::shared_ptr<const Layout> layout;
  EngineOptions options;
  Counts counts;
  std::vector<View> views;  ///< In no order.
};

}  // namespace tauline::model
