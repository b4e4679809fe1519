#pragma once

#include <cstddef>
#include <cstdint>
#include <expected>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formula/design.hpp"
#include "formula/lags.hpp"
#include "series/backlog.hpp"
#include "series/history.hpp"
#include "series/series_baseline.hpp"
#include "series/series_forecaster.hpp"
#include "series/timeline.hpp"
#include "tauline/engine_options.hpp"
#include "util/serial_queue.hpp"

namespace tauline {

/// What the series of one thread share while they take a batch.
struct BatchContext {
  const Plan* plan;
  const Layout* layout;
  const EngineOptions* options;
  const Records* records;
  RunBuffers* buffers;
  Forecasts* forecasts = nullptr;  ///< Indexed by the batch's rows; null if not wanted.
  std::int64_t arrival = Batch::kNoTime;
  /// If set, panes take their records there, while the forecaster goes on.
  SerialQueue* pane_updates = nullptr;
};

/// What happened while a series took records, each with the row that caused it.
struct SeriesEvents {
  std::vector<std::pair<Row, Rejection>> rejections;
  std::vector<std::pair<Row, WindowPanes>> closed;
  std::string notice;
};

/// The estimators of one key. A copy is cheap, as it shares the summaries.
class Series {
 public:
  static std::uint64_t next_serial();

  struct Identity {
    std::string key;
    Design design;
    /// Tells this series from an earlier one of the same key, within one process.
    std::uint64_t serial = next_serial();
    void serialize(auto& archive) { archive(key, design); }
  };

  Series() = default;
  Series(const Plan& plan, const Layout& layout, std::string key);

  /// Splits the rows into runs, and forecasts and learns each. The result does not depend on where
  /// runs end.
  void add(const BatchContext& context, std::span<const Row> rows, SeriesEvents& events);
  /// Keeps this series' forecaster and lags.
  void merge(const Plan& plan, const Layout& layout, Series other);
  /// Replaces the forecaster by one trained on what the summaries hold.
  void retrain_forecaster(const Plan& plan, const Layout& layout);

  /// Whether all its records are still in the backlog, so that its estimators are empty.
  [[nodiscard]] bool deferred() const { return backlog_.has_value(); }
  /// A copy that has learned the backlog.
  [[nodiscard]] Series caught_up(const Plan& plan) const {
    Series copy = *this;
    copy.learn_backlog(plan);
    return copy;
  }

  /// The predictors that this row would have as the next record. Empty if it has a new label, or a
  /// lag has no value yet.
  [[nodiscard]] std::optional<std::vector<double>> next_predictors(const BatchContext& context,
                                                                   Row row) const;
  /// Lets later rows take their lags from this one, without learning it.
  void pass_through_lags(const BatchContext& context, Row row);
  /// As SeriesForecaster::forecast().
  [[nodiscard]] std::vector<double> forecast(const Plan& plan, std::span<const double> x) const;
  [[nodiscard]] const SeriesBaseline& baseline() const { return baseline_; }
  [[nodiscard]] std::shared_ptr<const BaselineFit> baseline_fit(
      const Plan& plan, BaselineFit::Options options) const {
    return baseline_.fit(plan, timeline_.panes(), count_, options);
  }
  /// What the mean forecast comes from.
  [[nodiscard]] std::optional<LeastSquaresFit> mean_fit(const Plan& plan) const;

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] const History& history() const {
    static const History kNone;
    return history_ ? **history_ : kNone;
  }
  [[nodiscard]] const Shared<Identity>& identity() const { return identity_; }
  [[nodiscard]] auto&& timeline(this auto&& self) { return self.timeline_; }

  void serialize(auto& archive) {
    archive(identity_, count_, backlog_, lags_, forecaster_, running_mean_, timeline_, seen_at);
    if (archive.version() < 2) return baseline_.start_at(count_);
    lags_.serialize_time_lags(archive);
    archive(baseline_);
  }

  std::int64_t seen_at = 0;  ///< The stream's time at the last record.
  std::uint32_t group = 0;   ///< For the pipeline's use during one batch.

 private:
  /// Adds the columns and opens the pane that the first record of a run needs.
  std::expected<void, Rejection> begin_run(const BatchContext& context, Row row,
                                           SeriesEvents& events);
  /// How many of the rows, of which the first has begun a run, belong to it.
  std::size_t extend_run(const BatchContext& context, std::span<const Row> rows);
  void add_run(const BatchContext& context, std::span<const Row> rows);

  void add_cells(const BatchContext& context, Row row, SeriesEvents& events);
  void count_pooled(const BatchContext& context, Row row);
  void enter_pane(const BatchContext& context, Row row, SeriesEvents& events);
  void widen(const Plan& plan, std::size_t columns);
  [[nodiscard]] Rows design_matrix(const BatchContext& context, std::span<const Row> rows) const;
  [[nodiscard]] bool may_defer(const BatchContext& context, std::size_t records) const;
  void learn_backlog(const Plan& plan);
  [[nodiscard]] std::vector<double> forecast_inputs(const Plan& plan, const Rows& rows) const;
  void review_baseline(const BatchContext& context);
  /// Fills in the run's forecasts, and then adds it to the current pane.
  void learn(const BatchContext& context, Run& run);

  Shared<Identity> identity_;
  std::uint64_t count_ = 0;
  std::optional<Shared<Backlog>> backlog_;
  Lags lags_;
  SeriesForecaster forecaster_;
  std::optional<Shared<LeastSquares>> running_mean_;  // Carries the mean forecast across windows.
  Timeline timeline_;
  SeriesBaseline baseline_;
  std::optional<Shared<History>> history_;
};

}  // namespace tauline
