#pragma once

#include <string>

#include "formula/plan.hpp"
#include "tauline/engine.hpp"

// The rows of --forecasts: the key columns, the time if there is one, y, a column for each level,
// the mean, and the side on which y fell outside the levels, if it did.
namespace tauline::report {

[[nodiscard]] std::string forecast_header(const Plan& plan);
void append_forecasts(const Plan& plan, const Batch& batch, const Forecasts& forecasts,
                      std::size_t threads, std::string& out);

}  // namespace tauline::report
