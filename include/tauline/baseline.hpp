#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tauline/baseline_fit.hpp"
#include "tauline/row_sample.hpp"

namespace tauline {

/// What is normal at given predictors: the conditional quantiles of y, as a function that may bend
/// and have interactions, and with times a daily and a weekly pattern. It keeps a priority sample
/// of all its records, so it does not depend on their order or on where they end, and baselines
/// merge.
class Baseline {
 public:
  /// Until enlarge().
  static constexpr std::size_t kRowsKept = 8192;

  enum class Times : std::uint8_t { kNone, kLocal };

  /// Throws std::invalid_argument on a bad level or option. Levels are kept in rising order.
  explicit Baseline(std::size_t predictors = 0, std::vector<double> taus = {0.1, 0.5, 0.9},
                    RegressionOptions options = {}, Times times = Times::kNone);
  /// Goes on from the records of a sample, which have no times.
  Baseline(RowSample sample, Times times);

  [[nodiscard]] std::size_t predictors() const { return sample_.predictors() - (timed_ ? 1 : 0); }
  [[nodiscard]] bool timed() const { return timed_; }
  /// If timed, its last predictor is the time.
  [[nodiscard]] const RowSample& sample() const { return sample_; }

  void add(std::span<const double> x, double y, double weight = 1) {
    add(Rows::by_row(x, {&y, 1}, {&weight, 1}));
  }
  /// A timed baseline needs `times`: the seconds since 1970 that local clocks showed. `importances`
  /// are as for RowSample.
  void add(const Rows& rows, std::span<const double> times = {},
           std::span<const double> importances = {});
  /// Throws std::invalid_argument if the predictors, levels or options differ.
  void merge(const Baseline& other);
  /// Multiplies the weight of everything seen so far by `factor`, from 0 to 1.
  void decay(double factor) { sample_.decay(factor); }
  void remap(ColumnMap map);
  /// Keeps more records from now on, as a curve needs more than a line.
  void enlarge();

  /// Empty until a record with some weight is added. It takes milliseconds where a line does as
  /// well, and otherwise some tenths of a second.
  [[nodiscard]] std::optional<BaselineFit> fit(BaselineFit::Options options = {}) const;

  bool operator==(const Baseline&) const = default;
  void serialize(auto& archive) { archive(sample_, timed_); }

 private:
  RowSample sample_;
  bool timed_ = false;
};

}  // namespace tauline
