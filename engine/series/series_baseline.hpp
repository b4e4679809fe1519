#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "estimators/baseline/training_rows.hpp"
#include "series/pane.hpp"
#include "tauline/baseline.hpp"

namespace tauline {

/// The baseline of one series. Where it can, it reads the sample behind the coefficients, and costs
/// nothing. It keeps a sample of its own for windows, for times, and once y has shown a curve.
///
/// For the forecast it then also trains a network as records come, in rounds at fixed counts.
/// Every call takes the series' panes, and `count`, its number of records.
class SeriesBaseline {
 public:
  /// How many more records may be added before review() is due.
  [[nodiscard]] std::size_t room(std::uint64_t count) const { return next_review_ - count; }
  /// Looks for a curve, or trains the network further.
  void review(const Plan& plan, std::span<const Pane> panes, std::uint64_t count);
  /// Call before the panes take the run.
  void add(const Plan& plan, std::span<const Pane> panes, const Run& run);

  /// False while a line does as well.
  [[nodiscard]] bool feeds_forecast() const { return network_ && (*network_)->trained(); }
  /// Some of the network's levels at these rows, one row after another.
  [[nodiscard]] std::vector<double> forecast_inputs(const Plan& plan, const Rows& rows) const;
  /// The last of the sampled records, in order.
  [[nodiscard]] detail::TrainingRows latest_rows(const Plan& plan,
                                                 std::span<const Pane> panes) const;

  void remap(const ColumnMap& map);
  /// Call before the panes are merged. Both must have the same columns.
  void merge(const Plan& plan, std::span<const Pane> panes, SeriesBaseline other,
             std::span<const Pane> other_panes, std::uint64_t total_count);

  /// Makes copies of this share their fits from now on.
  void share_fits() const;
  /// Null if there is no sample. A slow fit is used again until the count has grown by a sixteenth.
  [[nodiscard]] std::shared_ptr<const BaselineFit> fit(const Plan& plan,
                                                       std::span<const Pane> panes,
                                                       std::uint64_t count,
                                                       BaselineFit::Options options) const;

  void serialize(auto& archive) { archive(own_, network_, next_review_, trained_at_, adapted_at_); }
  /// For a series that was stored without one.
  void start_at(std::uint64_t count) { next_review_ = std::max(next_review_, count + 1); }

 private:
  static constexpr std::uint64_t kFirstReview = 1024;

  struct CachedFits {
    struct Entry {
      std::shared_ptr<const BaselineFit> fit;
      std::uint64_t count = 0;
    };
    std::mutex mutex;
    std::array<Entry, 2> by_use_of_times;
  };

  Baseline& own(const Plan& plan, std::span<const Pane> panes, std::size_t predictors);
  [[nodiscard]] detail::TrainingRows sampled_rows(const Plan& plan,
                                                  std::span<const Pane> panes) const;
  void train(const detail::TrainingRows& all, std::uint64_t count);

  std::optional<Shared<Baseline>> own_;
  std::optional<Shared<detail::QuantileNetwork>> network_;
  std::uint64_t next_review_ = kFirstReview;
  std::uint64_t trained_at_ = 0;
  std::uint64_t adapted_at_ = 0;
  mutable std::shared_ptr<CachedFits> fits_;
};

}  // namespace tauline
