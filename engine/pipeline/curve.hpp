#pragma once

#include <memory>
#include <vector>

#include "pipeline/questions.hpp"
#include "tauline/v1/prediction.pb.h"

namespace tauline {

/// One series' baseline over the range of a predictor. Its intervals come from a jackknife: the fit
/// is made again without each fifth of the records, left out in stretches.
class Curves {
 public:
  /// All three must outlive it.
  Curves(const BatchContext& context, const Series& series, const PredictOptions& options);

  /// At the question's other predictors. Returns false if the series cannot answer there.
  [[nodiscard]] bool answer(const Questions& questions, Row row, v1::Prediction& out) const;

 private:
  [[nodiscard]] std::vector<double> grid() const;
  [[nodiscard]] v1::CurvePoint point_at(double value, std::span<const double> x) const;

  const BatchContext* context_;
  const Series* series_;
  const PredictOptions* options_;
  std::shared_ptr<const BaselineFit> fit_;
  std::vector<std::shared_ptr<const BaselineFit>> replicates_;
};

}  // namespace tauline
