#include "tauline/engine.hpp"

#include "formats/decode.hpp"
#include "model/pipeline.hpp"
#include "model/prediction.hpp"
#include "model/report.hpp"
#include "tauline/v1/prediction.pb.h"

namespace tauline {

v1::Snapshot Moment::snapshot() const {
  v1::Snapshot snapshot = model::report_totals(*capture_);
  model::report_each(
      *capture_, [&snapshot](v1::Series&& series) { *snapshot.add_series() = std::move(series); });
  return snapshot;
}

Engine::Engine(Model model, EngineOptions options)
    : pipeline_(std::make_unique<model::Pipeline>(std::move(model), std::move(options))) {}
Engine::Engine(Engine&& other) noexcept = default;
Engine& Engine::operator=(Engine&& other) noexcept = default;
Engine::~Engine() = default;

const Model& Engine::model() const { return pipeline_->plan().model; }
const std::vector<Input>& Engine::inputs() const { return pipeline_->plan().inputs; }

Outcome Engine::add(const v1::RecordBatch& records) {
  return add(formats::decode_record_batch(records, inputs()));
}
Outcome Engine::add(const Batch& batch) { return pipeline_->add(batch); }

std::vector<Input> Engine::prediction_inputs() const {
  return model::prediction_inputs(pipeline_->plan());
}
v1::Predictions Engine::predict(const v1::RecordBatch& questions) const {
  return predict(formats::decode_record_batch(questions, prediction_inputs()));
}
v1::Predictions Engine::predict(const Batch& questions) const {
  return pipeline_->predict(questions);
}

void Engine::idle_until(std::int64_t now) { pipeline_->idle_until(now); }

Moment Engine::now() const { return pipeline_->now(); }
v1::Snapshot Engine::snapshot() const { return now().snapshot(); }
std::vector<Moment> Engine::finish() const { return pipeline_->finish(); }
void Engine::merge(const Engine& other) { pipeline_->merge(*other.pipeline_); }

}  // namespace tauline
