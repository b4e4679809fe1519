#pragma once

#include <string_view>

namespace tauline::server {

/// The dashboard as one HTML file, put together from tools/dashboard when CMake runs.
[[nodiscard]] std::string_view dashboard_page();
/// A report has its data in place of this.
inline constexpr std::string_view kReportPlaceholder = "<!--report-->";

}  // namespace tauline::server
