#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "estimators/solver/problem.hpp"
#include "tauline/detail/qr_factor.hpp"
#include "tauline/rows.hpp"

namespace tauline::detail {

/// Turns records into a well-scaled Problem, and its solutions back into the user's units.
class StandardForm {
 public:
  /// `rows` must have some weight, and must outlive this.
  StandardForm(const Rows& rows, RegressionOptions options);

  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const AlignedVector& lengths() const { return lengths_; }
  [[nodiscard]] std::vector<bool> identified() const;

  [[nodiscard]] std::vector<double> coefficients(const Solution& solution) const;
  /// Row k gives the k-th identified coefficient from gamma, up to a positive factor.
  [[nodiscard]] Matrix contrasts() const;
  /// In the user's units and for every column, from the variances of the contrasts.
  [[nodiscard]] std::vector<double> standard_errors(std::span<const double> variances) const;
  [[nodiscard]] double objective(const std::vector<double>& coefficients, double tau) const;

 private:
  using Extended = std::vector<long double>;

  void fill_predictors();
  void fill_responses();
  /// Adds a change of gamma to coefficients that apply to the shifted predictors.
  void add_change(std::span<const double> change, Extended& shifted) const;
  [[nodiscard]] long double residual(std::size_t row, const Extended& shifted) const;

  Rows rows_;
  double ridge_;
  QrFactor factor_;
  std::vector<std::size_t> kept_;  // The identified columns.
  Matrix transform_;               // From gamma to the coefficients of the factor's columns.
  Problem problem_;
  AlignedVector lengths_;
  double origin_ = 0;
  double unit_ = 1;
};

}  // namespace tauline::detail
