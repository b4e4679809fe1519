#pragma once

#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/capture.hpp"
#include "model/column_types.hpp"

namespace tauline::model {

inline constexpr const char* kUnknownKey = "there are no records of this key";

/// Batches in, captures out: what Engine stands for. A copy shares the summaries, so it is a cheap
/// way to hold the state still for a checkpoint.
class Pipeline {
 public:
  Pipeline(Model model, EngineOptions options);

  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] const EngineOptions& options() const { return options_; }
  [[nodiscard]] const Counts& counts() const { return counts_; }
  /// How far the stream's time has got.
  [[nodiscard]] std::int64_t time() const { return clock_.started() ? clock_.now() : newest_; }

  /// Takes over the limits and options of another, and keeps its own records. Throws
  /// std::invalid_argument if the models differ in what they estimate.
  void configure_like(const Pipeline& other);

  Outcome add(const Batch& batch);
  /// As if one after another, but each series takes its records of them all together.
  std::vector<Outcome> add(std::span<const Batch* const> batches);
  /// How many values, over all columns, are worth bringing together for one call. Many keys want
  /// many, as fetching a series from memory costs as much as teaching it some dozen records.
  [[nodiscard]] std::size_t appetite() const;
  [[nodiscard]] v1::Predictions predict(const Batch& questions) const;
  void idle_until(std::int64_t now) { idle_until_ = now; }
  [[nodiscard]] std::int64_t idle_time() const { return idle_until_; }
  void keep_history() { options_.history = true; }
  [[nodiscard]] Moment now() const;
  /// The parts of now(): what is the same for all series, and what each adds.
  [[nodiscard]] Capture empty_capture() const { return {plan_, layout_, options_, counts_, {}}; }
  void add_current_views(const Series& series, std::vector<View>& views) const;
  [[nodiscard]] std::vector<Moment> finish() const;
  void merge(const Pipeline& other);

  // For storage: the series are saved one by one, after the rest.
  void serialize(auto& archive) {
    archive(types_, counts_, clock_, newest_, reported_, swept_);
    update_layout();
  }
  [[nodiscard]] const absl::node_hash_map<std::string, Series>& series() const { return series_; }
  void restore(Series series);

 private:
  class Intake;
  using Windows = std::map<std::int64_t, std::vector<View>>;

  void update_layout();
  /// Whether its one series is learned by two threads.
  [[nodiscard]] bool trails() const;
  /// Returns a notice if that meant starting afresh.
  std::string learn_types(const Batch& batch);
  void require_same_model(const Pipeline& other) const;
  void collect(const Series& series, std::int64_t last, bool closed, Windows& windows) const;
  [[nodiscard]] Moment moment_of(std::vector<View> views) const;
  [[nodiscard]] std::vector<Moment> moments_of(Windows windows) const;
  /// Whether the clock has reached a point at which pass_time() has work to do.
  [[nodiscard]] bool time_has_passed() const;
  [[nodiscard]] std::vector<Moment> pass_time();
  [[nodiscard]] bool expired(const Series& series, std::int64_t now) const;

  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<const Layout> layout_;
  EngineOptions options_;
  ColumnTypes types_;
  Counts counts_;
  Clock clock_;
  std::int64_t newest_ = 0;  // The time of the last record.
  std::int64_t reported_ = kNoWindow;
  std::int64_t swept_ = kNoWindow;
  std::int64_t idle_until_ = kNoWindow;
  absl::node_hash_map<std::string, Series> series_;
};

}  // namespace tauline::model
