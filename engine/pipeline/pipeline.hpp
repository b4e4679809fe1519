#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formula/column_types.hpp"
#include "pipeline/engine_view.hpp"
#include "pipeline/key_spellings.hpp"
#include "tauline/engine.hpp"
#include "util/hash_tables.hpp"

namespace tauline {

/// The inside of an Engine, whose comments hold for the members of the same names. Only the layers
/// that report and store an engine look at it.
class Pipeline {
 public:
  Pipeline(Model model, EngineOptions options);
  static Pipeline& of(Engine& engine) { return *engine.pipeline_; }
  static const Pipeline& of(const Engine& engine) { return *engine.pipeline_; }

  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] const EngineOptions& options() const { return options_; }
  [[nodiscard]] const Layout& layout() const { return *layout_; }
  [[nodiscard]] const Counts& counts() const { return counts_; }
  [[nodiscard]] std::int64_t time() const { return clock_.started() ? clock_.now() : newest_; }

  void reconfigure(Model model, EngineOptions options);
  std::vector<Outcome> add(std::span<const Batch* const> batches);
  [[nodiscard]] std::size_t preferred_values() const;
  /// A copy that has only these keys, and shares their baselines' fits with this.
  [[nodiscard]] Pipeline with_keys(std::span<const std::string> keys) const;
  /// Null if there is no such key.
  [[nodiscard]] Series* find(std::string_view key);
  void idle_until(std::int64_t now) { idle_until_ = now; }
  [[nodiscard]] std::int64_t idle_time() const { return idle_until_; }
  [[nodiscard]] Moment now() const;
  /// The parts of now(): what is the same for all series, and what each adds.
  [[nodiscard]] EngineView empty_view() const { return {plan_, layout_, options_, counts_, {}}; }
  void add_current_views(const Series& series, std::vector<SeriesView>& views) const;
  [[nodiscard]] std::vector<Moment> finish() const;
  void merge(const Pipeline& other);

  // For storage: the series are saved one by one, after the rest.
  void serialize(auto& archive) {
    archive(types_, counts_, clock_, newest_, reported_, swept_);
    if (archive.version() >= 2) archive(options_.exact);
    update_layout();
  }
  [[nodiscard]] const absl::node_hash_map<std::string, Series>& series() const { return series_; }
  void restore(Series series);

 private:
  class Intake;
  using Windows = std::map<std::int64_t, std::vector<SeriesView>>;

  void update_layout();
  /// Whether its one series is learned by two threads.
  [[nodiscard]] bool queues_pane_updates() const;
  /// Returns a notice if that meant starting afresh.
  std::string observe_types(const Batch& batch);
  void require_same_model(const Model& other) const;
  void collect(const Series& series, std::int64_t last, bool closed, Windows& windows) const;
  [[nodiscard]] Moment moment_of(std::vector<SeriesView> views) const;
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
  KeySpellings spellings_;
};

}  // namespace tauline
