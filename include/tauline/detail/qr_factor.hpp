#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tauline/column_map.hpp"

namespace tauline::detail {

/// The triangular factor R of the weighted matrix [1 X y], whose first column is left out if there
/// is no intercept. Column j is held as (value - shift[j]) * scale[j]: the shift saves the digits
/// that an offset would cost, and the scale, a power of two, keeps squares in range.
struct QrFactor {
  /// Rows are folded in this many at a time.
  static constexpr std::size_t kBlock = 64;

  QrFactor() = default;
  QrFactor(std::size_t predictors, bool has_intercept);

  [[nodiscard]] std::size_t columns() const { return shift.size(); }
  [[nodiscard]] std::size_t first_predictor() const { return intercept ? 1 : 0; }
  [[nodiscard]] std::size_t response() const { return columns() - 1; }
  [[nodiscard]] double& at(std::size_t row, std::size_t column) {
    return r[(row * columns()) + column];
  }
  [[nodiscard]] double at(std::size_t row, std::size_t column) const {
    return r[(row * columns()) + column];
  }

  /// Folds in kBlock rows of raw values. `values` points at each predictor, then y. A null
  /// `weights` means that all are 1.
  void add_block(std::span<const double* const> values, const double* weights);
  void merge(const QrFactor& other);
  void decay(double factor);
  [[nodiscard]] QrFactor mapped(const ColumnMap& map) const;

  /// Adds the rows of the penalty `ridge` times the squared slopes.
  void add_ridge(double ridge);
  /// Empties the row of each column that the columns before it explain to within round-off. Such a
  /// column then has a zero on the diagonal, and the rest is the factor of the other columns.
  void drop_unidentified();
  /// The inverse of R without its response column, zero for dropped columns; row after row.
  [[nodiscard]] std::vector<double> inverse() const;
  /// A bound on the round-off in a column, relative to its length.
  [[nodiscard]] double round_off() const;
  /// Lowers the column's scale, if need be, so that values up to `magnitude` scale to below 2.
  void admit(std::size_t column, double magnitude);

  bool operator==(const QrFactor&) const = default;
  void serialize(auto& archive) { archive(intercept, weight, folds, shift, scale, r); }

  bool intercept = true;
  double weight = 0;
  double folds = 0;
  std::vector<double> shift;
  std::vector<double> scale;
  std::vector<double> r;  // Row after row.

 private:
  void rescale(std::size_t column, double new_scale);
  void fold_rows(const std::vector<double>& rows);
};

/// A QrFactor in a form without square roots, from which a forecast is cheap.
struct RunningFactor {
  RunningFactor(QrFactor factor, double ridge);

  bool intercept;
  double round_off;
  std::vector<double> shift;
  std::vector<double> per_pivots;  // Inverses of the squared diagonal; 0 for an empty row.
  // These are padded to whole vectors.
  std::vector<double> scale;
  std::vector<double> scaled_shift;
  std::vector<double> rows;  // Divided by their diagonal, and zero up to it.
};

}  // namespace tauline::detail
