#include "tauline/engine.hpp"

#include <array>

#include "pipeline/pipeline.hpp"
#include "pipeline/prediction.hpp"
#include "pipeline/questions.hpp"
#include "tauline/v1/prediction.pb.h"

// The members that solve a snapshot are in report/, and those that decode a RecordBatch in
// formats/.
namespace tauline {

Engine::Engine(Model model, EngineOptions options)
    : pipeline_(std::make_unique<Pipeline>(std::move(model), std::move(options))) {}
Engine::Engine(std::unique_ptr<Pipeline> pipeline) : pipeline_(std::move(pipeline)) {}
Engine::Engine(const Engine& other) : pipeline_(std::make_unique<Pipeline>(*other.pipeline_)) {}
Engine& Engine::operator=(const Engine& other) { return *this = Engine(other); }
Engine::Engine(Engine&& other) noexcept = default;
Engine& Engine::operator=(Engine&& other) noexcept = default;
Engine::~Engine() = default;

const Model& Engine::model() const { return pipeline_->plan().model; }
const std::vector<Input>& Engine::inputs() const { return pipeline_->plan().inputs; }
const EngineOptions& Engine::options() const { return pipeline_->options(); }
void Engine::reconfigure(Model model, EngineOptions options) {
  pipeline_->reconfigure(std::move(model), std::move(options));
}
std::size_t Engine::size() const { return pipeline_->series().size(); }

Outcome Engine::add(const Batch& batch) { return std::move(add(std::array{&batch}).front()); }
std::vector<Outcome> Engine::add(std::span<const Batch* const> batches) {
  return pipeline_->add(batches);
}
std::size_t Engine::preferred_values() const { return pipeline_->preferred_values(); }

std::vector<Input> Engine::prediction_inputs() const { return question_inputs({}).required; }
QuestionInputs Engine::question_inputs(const PredictOptions& options) const {
  return Questions::inputs(pipeline_->plan(), options);
}
v1::Predictions Engine::predict(const Batch& questions, const PredictOptions& options) const {
  return for_questions(questions, options).predict_in_turn(questions, options);
}
v1::Predictions Engine::predict_in_turn(const Batch& questions, const PredictOptions& options) {
  return tauline::predict(*pipeline_, questions, options);
}
Engine Engine::for_questions(const Batch& questions, const PredictOptions& options) const {
  return Engine(std::make_unique<Pipeline>(
      pipeline_->with_keys(Questions::keys(*pipeline_, questions, options))));
}

void Engine::idle_until(std::int64_t now) { pipeline_->idle_until(now); }
std::int64_t Engine::idle_time() const { return pipeline_->idle_time(); }
std::int64_t Engine::time() const { return pipeline_->time(); }

Moment Engine::now() const { return pipeline_->now(); }
std::vector<Moment> Engine::finish() const { return pipeline_->finish(); }
void Engine::merge(const Engine& other) { pipeline_->merge(*other.pipeline_); }

}  // namespace tauline
