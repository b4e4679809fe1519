#pragma once

#include <functional>
#include <vector>

#include "model/capture.hpp"
#include "tauline/v1/snapshot.pb.h"

namespace tauline::model {

/// The snapshot without its series.
[[nodiscard]] v1::Snapshot report_totals(const Capture& capture);

/// Solves one series.
[[nodiscard]] v1::Series report(const Capture& capture, const View& view);

/// By key, then window.
[[nodiscard]] std::vector<const View*> sorted_views(const Capture& capture);

/// Solves the series some at a time and hands them over in order, so that a snapshot of many keys
/// need not be in memory all at once.
void report_each(const Capture& capture, const std::function<void(v1::Series&&)>& take);

}  // namespace tauline::model
