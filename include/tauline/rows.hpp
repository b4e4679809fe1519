#pragma once

#include <cstddef>
#include <span>

namespace tauline {

/// A weight is zero or lies in this range. A weight of 2 counts as two records.
inline constexpr double kMinWeight = 1e-60;
inline constexpr double kMaxWeight = 1e60;

[[nodiscard]] constexpr bool is_valid_weight(double weight) {
  return weight == 0 || (weight >= kMinWeight && weight <= kMaxWeight);
}

/// What a regression fits besides its slopes.
struct RegressionOptions {
  bool intercept = true;
  double ridge = 0;  ///< The penalty on the squared slopes; never on the intercept.

  /// Throws std::invalid_argument unless the ridge is finite and not negative.
  void validate() const;
  bool operator==(const RegressionOptions&) const = default;
  void serialize(auto& archive) { archive(intercept, ridge); }
};

/// A batch of records, viewed in the caller's memory: responses, predictors and optional weights.
/// The factories throw std::invalid_argument if sizes disagree or a value is not finite, so an
/// estimator never sees half of a bad batch.
class Rows {
 public:
  /// `x` holds one record after another.
  static Rows by_row(std::span<const double> x, std::span<const double> y,
                     std::span<const double> weights = {});
  /// `x` holds one predictor after another.
  static Rows by_column(std::span<const double> x, std::span<const double> y,
                        std::span<const double> weights = {});

  /// Checks nothing: predictor j of record i is x[i * row_stride + j * column_stride].
  Rows(const double* x, std::size_t predictors, std::size_t row_stride, std::size_t column_stride,
       std::span<const double> y, std::span<const double> weights = {})
      : x_(x),
        predictors_(predictors),
        row_stride_(row_stride),
        column_stride_(column_stride),
        y_(y),
        weights_(weights) {}

  [[nodiscard]] std::size_t size() const { return y_.size(); }
  [[nodiscard]] std::size_t predictors() const { return predictors_; }
  [[nodiscard]] std::size_t row_stride() const { return row_stride_; }
  [[nodiscard]] const double& x(std::size_t row, std::size_t column) const {
    return x_[(row * row_stride_) + (column * column_stride_)];
  }
  [[nodiscard]] std::span<const double> y() const { return y_; }
  /// Empty when every weight is 1.
  [[nodiscard]] std::span<const double> weights() const { return weights_; }
  [[nodiscard]] double weight(std::size_t row) const {
    return weights_.empty() ? 1 : weights_[row];
  }

  [[nodiscard]] Rows slice(std::size_t first, std::size_t count) const {
    Rows part = with_weights(weights_.empty() ? weights_ : weights_.subspan(first, count));
    if (predictors_ > 0) part.x_ += first * row_stride_;
    part.y_ = y_.subspan(first, count);
    return part;
  }
  [[nodiscard]] Rows with_weights(std::span<const double> weights) const {
    return {x_, predictors_, row_stride_, column_stride_, y_, weights};
  }

  /// Throws std::invalid_argument unless the records, if any, have this many predictors.
  void require_predictors(std::size_t expected) const;

 private:
  const double* x_;
  std::size_t predictors_;
  std::size_t row_stride_;
  std::size_t column_stride_;
  std::span<const double> y_;
  std::span<const double> weights_;
};

}  // namespace tauline
