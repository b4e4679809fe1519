#pragma once

#include <string>

#include "tauline/model.hpp"
#include "tauline/predict_options.hpp"
#include "tauline/v1/prediction.pb.h"

// The rows of `tauline predict`: one for each question, each point of a curve, or each crossing.
// docs/predict.md lists the columns.
namespace tauline::report {

[[nodiscard]] std::string prediction_header(const Model& model, const PredictOptions& options);
void append_prediction(const Model& model, const PredictOptions& options,
                       const v1::Prediction& prediction, std::string& out);

}  // namespace tauline::report
