#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tauline/column_map.hpp"
#include "tauline/detail/qr_factor.hpp"
#include "tauline/detail/stream_batches.hpp"
#include "tauline/rows.hpp"

namespace tauline {

/// Vectors have the intercept first, if there is one.
struct LeastSquaresFit {
  bool intercept = true;
  std::vector<double> coefficients;
  /// False for a column that is constant or collinear so far. Its coefficient is then 0.
  std::vector<bool> identified;
  /// Empty, like the residual sd, until there are more records than identified columns. Past 256
  /// records they are widened if the records are correlated, or their spread depends on x.
  std::vector<double> standard_errors;
  std::optional<double> residual_sd;
  /// Empty while y has not varied. Without an intercept it is measured about zero.
  std::optional<double> r_squared;

  [[nodiscard]] double predict(std::span<const double> x) const;
  bool operator==(const LeastSquaresFit&) const = default;
};

/// Recursive least squares, kept as a QR factor that Householder reflections update. It equals
/// the batch solution after every record, however the records were cut into batches.
class LeastSquares {
 public:
  /// Classical standard errors assume independent records, and save some memory.
  enum class Errors : std::uint8_t { kRobust, kClassical };

  explicit LeastSquares(std::size_t predictors = 0, RegressionOptions options = {},
                        Errors errors = Errors::kRobust);

  [[nodiscard]] std::size_t predictors() const {
    return factor_.response() - factor_.first_predictor();
  }

  void add(std::span<const double> x, double y, double weight = 1);
  void add(const Rows& rows);
  /// Also sets each of `forecasts` to the fit, at that record's predictors, of all the records
  /// before it; to NaN for the very first. It is several times slower than add().
  void forecast_and_add(const Rows& rows, std::span<double> forecasts);

  /// Throws std::invalid_argument if the predictors or options differ.
  void merge(const LeastSquares& other);
  /// Multiplies the weight of everything seen so far by `factor`, from 0 to 1.
  void decay(double factor);
  void remap(const ColumnMap& map);

  /// Empty until a record with some weight is added.
  [[nodiscard]] std::optional<LeastSquaresFit> fit() const;
  /// The same, given every record again and in order. With up to a few thousand, that measures
  /// their correlation more closely.
  [[nodiscard]] std::optional<LeastSquaresFit> fit(const Rows& records) const;
  /// The factor of every record, without the ridge.
  [[nodiscard]] detail::QrFactor factor() const;
  /// Of every record; empty with classical errors.
  [[nodiscard]] detail::StreamBatches batches() const;

  bool operator==(const LeastSquares& other) const;
  void serialize(auto& archive) {
    archive(ridge_, factor_, pending_, pending_weights_);
    if (archive.version() >= 2) archive(batches_);
  }

 private:
  void keep(const Rows& rows, std::size_t row);
  /// Keeps as many of the unweighted records as fit in the block, and returns how many.
  std::size_t keep_some(const Rows& rows);
  void set_shifts();
  void flush();
  void start_running();
  /// Call after `factor_` has taken in these records. Empty `weights` mean that all are 1.
  void note_block(std::size_t records, std::span<const double> responses,
                  std::span<const double> weights);
  /// What each standard error is multiplied by. `records` may be empty.
  [[nodiscard]] std::vector<double> widenings(const detail::QrFactor& solved,
                                              std::span<const long double> solution,
                                              double residual_sd, const Rows& records) const;

  double ridge_;
  detail::QrFactor factor_;
  std::vector<double> pending_;  // Records that do not yet fill a block: predictors, then y.
  std::vector<double> pending_weights_;
  std::optional<detail::StreamBatches> batches_;  // Without the pending records.
  std::optional<detail::RunningFactor> running_;  // Derived from the rest.
};

}  // namespace tauline
