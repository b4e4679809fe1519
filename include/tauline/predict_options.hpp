#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tauline/batch.hpp"

namespace tauline {

/// Each field is the flag of `tauline predict` of the same name.
struct PredictOptions {
  /// Forecasts the key's next record, in place of saying what is normal.
  bool next = false;
  /// The column of a predictor. Each question is then answered over that column's whole range.
  std::string curve;
  std::optional<double> limit;
};

/// The columns of a batch of questions: the required ones, then any of the optional ones, in order.
/// An optional column that is absent is empty.
struct QuestionInputs {
  std::vector<Input> required;  ///< The keys and the predictors.
  std::vector<Input> optional;  ///< y, the time, and what only lags read.
};

}  // namespace tauline
