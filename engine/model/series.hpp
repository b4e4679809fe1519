#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/backlog.hpp"
#include "model/design.hpp"
#include "model/history.hpp"
#include "model/parallel.hpp"
#include "model/records.hpp"
#include "model/timeline.hpp"
#include "tauline/forecaster.hpp"

namespace tauline::model {

/// Joins the values of a key. No UTF-8 text holds this byte.
inline constexpr char kKeySeparator = '\xff';

/// The key of a row. It views the batch, or `room` if it has several parts.
[[nodiscard]] std::string_view key_of(const Plan& plan, const Batch& batch, Row row,
                                      std::string& room);

/// What series share while they take one batch.
struct Course {
  const Plan* plan;
  const Layout* layout;
  const EngineOptions* options;
  const Records* records;
  Forecasts* forecasts;  ///< Indexed by the batch's rows; null if not wanted.
  std::int64_t arrival = Batch::kNoTime;
  /// If set, panes may take their records there, while the forecaster goes on.
  Trail* trail = nullptr;
};

/// What a series has to say after taking records.
struct Remarks {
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

  void add(const Course& course, std::span<const Row> rows, Remarks& remarks);
  /// While it is, its timeline and forecaster are empty.
  [[nodiscard]] bool asleep() const { return backlog_.has_value(); }
  /// Learns the backlog, if there is one.
  void wake(const Plan& plan);
  [[nodiscard]] Series awake(const Plan& plan) const {
    Series copy = *this;
    copy.wake(plan);
    return copy;
  }
  [[nodiscard]] std::uint64_t count() const { return count_; }
  /// Keeps this series' forecaster and lags.
  void merge(const Plan& plan, const Layout& layout, Series other);

  /// The predictors that this row would have as the next record. Empty if it has a new level, or a
  /// lag has no value yet.
  [[nodiscard]] std::optional<std::vector<double>> next_predictors(const Course& course,
                                                                   Row row) const;
  [[nodiscard]] const History& history() const {
    static const History kNone;
    return history_ ? **history_ : kNone;
  }
  [[nodiscard]] const Forecaster& forecaster() const { return forecaster_; }
  /// What the mean forecast comes from.
  [[nodiscard]] std::optional<LeastSquaresFit> mean_fit(const Plan& plan) const;

  [[nodiscard]] const Shared<Identity>& identity() const { return identity_; }
  [[nodiscard]] const Timeline& timeline() const { return timeline_; }
  [[nodiscard]] Timeline& timeline() { return timeline_; }

  void serialize(auto& archive) {
    archive(identity_, count_, backlog_, lags_, forecaster_, running_mean_, timeline_, seen_at);
  }

  std::int64_t seen_at = 0;  ///< The stream's time at the last record.
  std::uint32_t group = 0;   ///< The pipeline's own, during one batch.

 private:
  void add_singly(const Course& course, std::span<const Row> rows, Remarks& remarks);
  [[nodiscard]] std::size_t room_in_run(const Course& course) const;
  void enter(const Course& course, Row row, Remarks& remarks);
  void widen(const Plan& plan, std::size_t columns);
  void learn(const Course& course, std::span<const Row> rows,
             std::span<const std::uint32_t> first_columns);
  /// Forecasts the records, and adds them to the current pane. Returns the lesson, filled in.
  Lesson teach(const Plan& plan, const EngineOptions& options, Lesson lesson,
               Trail* trail = nullptr);
  [[nodiscard]] Rows assemble(const Course& course, std::span<const Row> rows,
                              std::span<const std::uint32_t> first_columns) const;
  void remember_lags(const Course& course, std::span<const Row> rows);

  Shared<Identity> identity_;
  std::uint64_t count_ = 0;
  std::optional<Shared<Backlog>> backlog_;
  std::vector<std::vector<double>> lags_;  // By factor; rings indexed by the count.
  Forecaster forecaster_;
  std::optional<Shared<LeastSquares>> running_mean_;  // Carries the mean forecast across windows.
  Timeline timeline_;
  std::optional<Shared<History>> history_;
};

}  // namespace tauline::model
