#pragma once

#include <functional>
#include <vector>

#include "pipeline/engine_view.hpp"
#include "tauline/engine.hpp"
#include "tauline/v1/snapshot.pb.h"

namespace tauline::report {

/// The snapshot without its series.
[[nodiscard]] v1::Snapshot totals_of(const EngineView& engine);
[[nodiscard]] v1::Snapshot totals_of(const Engine& engine);

/// Solves one series.
[[nodiscard]] v1::Series solve(const EngineView& engine, const SeriesView& view);

/// By key, then window.
[[nodiscard]] std::vector<const SeriesView*> sorted_views(const EngineView& engine);

/// Solves the series some at a time and hands them over in order, so that a snapshot of many keys
/// need not be in memory all at once.
void solve_each(const EngineView& engine, const std::function<void(v1::Series&&)>& take);

}  // namespace tauline::report
