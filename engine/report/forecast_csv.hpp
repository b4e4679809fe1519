#pragma once

#include <string>

#include "formula/plan.hpp"
#include "tauline/engine.hpp"
#include "tauline/v1/prediction.pb.h"

// The rows of --forecasts: the key columns, the time if there is one, y, a column for each level,
// the mean, and the side on which y fell outside the levels, if it did.
namespace tauline::report {

[[nodiscard]] std::string forecast_header(const Plan& plan);
void append_forecasts(const Plan& plan, const Batch& batch, const Forecasts& forecasts,
                      std::size_t threads, std::string& out);

/// The rows of `tauline predict`: the key columns, the levels, the mean, and why there are none.
[[nodiscard]] std::string prediction_header(const Model& model);
void append_prediction(const Model& model, const v1::Prediction& prediction, std::string& out);

}  // namespace tauline::report
