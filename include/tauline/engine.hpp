#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tauline/batch.hpp"
#include "tauline/engine_options.hpp"
#include "tauline/forecasts.hpp"
#include "tauline/model.hpp"
#include "tauline/predict_options.hpp"

namespace tauline {

namespace v1 {
class Snapshot;  // From tauline/v1/snapshot.pb.h.
class RecordBatch;
class Predictions;
}  // namespace v1

struct EngineView;
class Pipeline;

/// The state of the engine at one moment. Taking one is cheap; snapshot() does the solving, and
/// may run on another thread while the engine goes on.
class Moment {
 public:
  explicit Moment(std::shared_ptr<const EngineView> view) : view_(std::move(view)) {}
  [[nodiscard]] v1::Snapshot snapshot() const;
  [[nodiscard]] const EngineView& view() const { return *view_; }

 private:
  std::shared_ptr<const EngineView> view_;
};

struct Outcome {
  std::size_t accepted = 0;
  std::vector<Rejection> rejections;  ///< In the order of their lines.
  Forecasts forecasts;
  std::vector<Moment> closed_windows;
  std::string notice;  ///< Something that the user should be told, or empty.
};

/// Keeps a series of estimators for each key of a stream. One thread at a time may use it.
class Engine {
 public:
  /// Throws std::invalid_argument, naming the flag, if the model is not valid.
  explicit Engine(Model model, EngineOptions options = {});
  Engine(Engine&& other) noexcept;
  Engine& operator=(Engine&& other) noexcept;
  /// Copies share their summaries until one changes, so a copy is a cheap way to hold the state.
  Engine(const Engine& other);
  Engine& operator=(const Engine& other);
  ~Engine();

  /// With its defaults filled in.
  [[nodiscard]] const Model& model() const;
  [[nodiscard]] const std::vector<Input>& inputs() const;
  [[nodiscard]] const EngineOptions& options() const;
  /// Takes the model's limits and the options, and keeps its records. Throws std::invalid_argument
  /// if the model differs in what it estimates.
  void reconfigure(Model model, EngineOptions options);
  /// The number of keys.
  [[nodiscard]] std::size_t size() const;

  /// Bad records are reported in the outcome and change no estimator. Throws InputError, and adds
  /// nothing, if the batch as a whole is unfit: a column is missing, or time is needed and absent.
  Outcome add(const v1::RecordBatch& records);
  Outcome add(const Batch& batch);
  /// Gives the results of adding one after another, but faster if there are many keys.
  std::vector<Outcome> add(std::span<const Batch* const> batches);
  /// How many values, over all columns, are worth bringing together for one call of add().
  [[nodiscard]] std::size_t preferred_values() const;

  /// The inputs of a question: the keys and the predictors, without y.
  [[nodiscard]] std::vector<Input> prediction_inputs() const;
  /// Throws std::invalid_argument if the options do not fit the model.
  [[nodiscard]] QuestionInputs question_inputs(const PredictOptions& options) const;
  /// Answers each question from its key's baseline or forecast, and learns nothing. Lags come from
  /// the key's earlier questions, and before those from its last records.
  [[nodiscard]] v1::Predictions predict(const v1::RecordBatch& questions,
                                        const PredictOptions& options = {}) const;
  [[nodiscard]] v1::Predictions predict(const Batch& questions,
                                        const PredictOptions& options = {}) const;
  /// Likewise, for a log that comes in several batches: lags go on from one to the next. The engine
  /// is then fit only for more questions.
  [[nodiscard]] v1::Predictions predict_in_turn(const Batch& questions,
                                                const PredictOptions& options);
  /// A cheap copy with only the keys that are asked about, so that another thread can answer.
  [[nodiscard]] Engine for_questions(const Batch& questions, const PredictOptions& options) const;

  /// Lets time pass without records, so that windows of an idle stream close. `now` is in
  /// nanoseconds since 1970. It changes what now() shows, and no estimator.
  void idle_until(std::int64_t now);
  /// The last time given to idle_until(), unless a record has come since.
  [[nodiscard]] std::int64_t idle_time() const;
  /// The time that the records have reached.
  [[nodiscard]] std::int64_t time() const;

  /// Every series; with a window, the last closed one and the one being filled.
  [[nodiscard]] Moment now() const;
  [[nodiscard]] v1::Snapshot snapshot() const;
  /// What is left to report at the end of the input: now(), or each window not yet closed.
  [[nodiscard]] std::vector<Moment> finish() const;

  /// Adds what another engine has learned. Throws std::invalid_argument, naming the difference, if
  /// its model is not the same.
  void merge(const Engine& other);

 private:
  friend class Pipeline;
  explicit Engine(std::unique_ptr<Pipeline> pipeline);

  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace tauline
