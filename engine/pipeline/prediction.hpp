#pragma once

#include "pipeline/pipeline.hpp"
#include "tauline/v1/prediction.pb.h"

namespace tauline {

/// Engine::predict_in_turn().
[[nodiscard]] v1::Predictions predict(Pipeline& pipeline, const Batch& asked,
                                      const PredictOptions& options);

}  // namespace tauline
