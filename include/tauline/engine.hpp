#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tauline/batch.hpp"
#include "tauline/model.hpp"

namespace tauline {

namespace v1 {
class Snapshot;  // From tauline/v1/snapshot.pb.h.
class RecordBatch;
class Predictions;
}  // namespace v1

namespace model {
struct Capture;
class Pipeline;
}  // namespace model

/// The state of the engine at one moment. Taking one is cheap; snapshot() does the solving, and
/// may run on another thread while the engine goes on.
class Moment {
 public:
  explicit Moment(std::shared_ptr<const model::Capture> capture) : capture_(std::move(capture)) {}
  [[nodiscard]] v1::Snapshot snapshot() const;
  [[nodiscard]] const model::Capture& capture() const { return *capture_; }

 private:
  std::shared_ptr<const model::Capture> capture_;
};

/// What was forecast for each accepted record of a batch, in input order.
struct Forecasts {
  enum class Side : std::int8_t { kInside, kBelow, kAbove };

  std::vector<std::uint32_t> rows;  ///< Places in the batch.
  std::vector<double> quantiles;    ///< The levels of one record after another; NaN if none.
  std::vector<double> means;        ///< NaN if none.
  std::vector<Side> sides;
};

struct Outcome {
  std::size_t accepted = 0;
  std::vector<Rejection> rejections;  ///< In the order of their lines.
  Forecasts forecasts;
  std::vector<Moment> closed_windows;
  std::string notice;  ///< Something that the user should be told, or empty.
};

struct EngineOptions {
  /// Keeps every record and solves exactly, as `tauline fit` does. Makes no forecasts.
  bool exact = false;
  /// Fills Outcome::forecasts.
  bool forecasts = false;
  /// Fills Outcome::closed_windows.
  bool closed_windows = true;
  /// Keeps each key's last records, for the dashboard.
  bool history = false;
  /// Drops the rest of a batch from its first bad record on.
  bool strict = false;
  /// Keys are shared out among this many threads. Results do not depend on it.
  std::size_t threads = 1;
  /// If set, keys for which it is false are turned away. Their values are joined by the byte 0xff.
  std::function<bool(std::string_view)> owns_key;
};

/// Keeps a series of estimators for each key of a stream. One thread at a time may use it.
class Engine {
 public:
  /// Throws std::invalid_argument, naming the flag, if the model is not valid.
  explicit Engine(Model model, EngineOptions options = {});
  Engine(Engine&& other) noexcept;
  Engine& operator=(Engine&& other) noexcept;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// With its defaults filled in.
  [[nodiscard]] const Model& model() const;
  [[nodiscard]] const std::vector<Input>& inputs() const;

  /// Bad records are reported in the outcome and change no estimator. Throws InputError, and adds
  /// nothing, if the batch as a whole is unfit: a column is missing, or time is needed and absent.
  Outcome add(const v1::RecordBatch& records);
  Outcome add(const Batch& batch);

  /// The inputs of a question: the keys and the predictors, without y.
  [[nodiscard]] std::vector<Input> prediction_inputs() const;
  /// Forecasts each record as if it were the next of its key, and learns nothing.
  [[nodiscard]] v1::Predictions predict(const v1::RecordBatch& questions) const;
  [[nodiscard]] v1::Predictions predict(const Batch& questions) const;

  /// Lets time pass without records, so that windows of an idle stream close. `now` is in
  /// nanoseconds since 1970. It changes what now() shows, and no estimator.
  void idle_until(std::int64_t now);

  /// Every series; with a window, the last closed one and the one being filled.
  [[nodiscard]] Moment now() const;
  [[nodiscard]] v1::Snapshot snapshot() const;
  /// What is left to report at the end of the input: now(), or each window not yet closed.
  [[nodiscard]] std::vector<Moment> finish() const;

  /// Adds what another engine has learned. Throws std::invalid_argument, naming the difference, if
  /// its model is not the same.
  void merge(const Engine& other);

  [[nodiscard]] model::Pipeline& pipeline() { return *pipeline_; }
  [[nodiscard]] const model::Pipeline& pipeline() const { return *pipeline_; }

 private:
  std::unique_ptr<model::Pipeline> pipeline_;
};

}  // namespace tauline
