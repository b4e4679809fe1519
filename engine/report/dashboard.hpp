#pragma once

#include <string>
#include <vector>

#include "pipeline/engine_view.hpp"
#include "tauline/engine.hpp"
#include "tauline/v1/dashboard.pb.h"

namespace tauline::report {

inline constexpr std::size_t kMostDashboardEntries = 200;

struct DashboardQuery {
  std::string search;
  std::string chosen;       ///< The entry to detail; if there is none such, the first ones.
  std::size_t details = 1;  ///< How many of those.
};

/// The dashboard's data at one moment. Making one solves nothing; finish() does, on any thread.
class DashboardView {
 public:
  DashboardView(const Engine& engine, const DashboardQuery& query);
  [[nodiscard]] v1::Dashboard finish() const;

 private:
  v1::Dashboard dashboard_;
  EngineView view_;
  std::vector<History> histories_;  // One for each series of the view.
};

}  // namespace tauline::report
