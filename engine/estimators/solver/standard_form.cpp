#include "estimators/solver/standard_form.hpp"

#include <cmath>

#include "estimators/robust_spread.hpp"
#include "estimators/validation.hpp"
#include "tauline/detail/random.hpp"
#include "tauline/least_squares.hpp"
#include "tauline/levels.hpp"

namespace tauline::detail {
namespace {

constexpr std::size_t kRowsForUnits = 63;
constexpr double kMaxMagnitude = 1e100;
// Ties make the simplex stall. A jitter this small breaks them and has no other effect.
constexpr double kJitter = 1e-13;

QrFactor identified_factor(const Rows& rows, RegressionOptions options) {
  LeastSquares least_squares(rows.predictors(), options, LeastSquares::Errors::kClassical);
  least_squares.add(rows);
  QrFactor factor = least_squares.factor();
  factor.add_ridge(options.ridge);
  factor.drop_unidentified();
  return factor;
}

std::vector<std::size_t> identified_columns(const QrFactor& factor) {
  std::vector<std::size_t> columns;
  for (std::size_t j = 0; j < factor.response(); ++j) {
    if (factor.at(j, j) != 0) columns.push_back(j);
  }
  return columns;
}

}  // namespace

StandardForm::StandardForm(const Rows& rows, RegressionOptions options)
    : rows_(rows),
      ridge_(options.ridge),
      factor_(identified_factor(rows, options)),
      kept_(identified_columns(factor_)),
      problem_(rows.size(), kept_.size()),
      lengths_(problem_.stride()) {
  fill_predictors();
  fill_responses();
  if (ridge_ == 0) return;
  Matrix root = transform_;
  for (std::size_t k = 0; k < kept_.size(); ++k) {
    const double size = std::sqrt(ridge_) * factor_.scale[kept_[k]] * std::sqrt(unit_);
    const double factor = kept_[k] < factor_.first_predictor() ? 0 : std::min(size, kMaxMagnitude);
    for (std::size_t j = 0; j < root.size; ++j) root[k, j] *= factor;
  }
  problem_.penalty = cross_product(root);
}

void StandardForm::fill_predictors() {
  const std::vector<double> inverse = factor_.inverse();
  transform_ = Matrix(problem_.columns);
  double* entry = transform_.values.data();
  for (std::size_t k = 0; k < kept_.size(); ++k) {
    const std::size_t j = kept_[k];
    for (const std::size_t i : kept_) {
      *entry++ = inverse[(i * factor_.response()) + j] * std::sqrt(factor_.weight);
    }
    double* const column = problem_.column(k);
    if (j < factor_.first_predictor()) {
      std::fill_n(column, rows_.size(), 1);
      continue;
    }
    const double scale = factor_.scale[j];
    const double shift = factor_.shift[j] * scale;
    const double* const x = &rows_.x(0, j - factor_.first_predictor());
    const std::size_t stride = rows_.row_stride();
    for (std::size_t i = 0, size = rows_.size(); i < size; ++i)
      column[i] = clip(x[i * stride] * scale, 2) - shift;
  }
  transform_columns(problem_.z.data(), problem_.stride(), problem_.columns,
                    transform_.values.data(), lengths_.data());
}

void StandardForm::fill_responses() {
  Random random;
  std::vector<double> sample(std::min(rows_.size(), kRowsForUnits));
  for (std::size_t i = 0; i < sample.size(); ++i) {
    sample[i] = rows_.y()[sample.size() == rows_.size() ? i : random.next() % rows_.size()];
  }
  const RobustSpread found = robust_spread(sample);
  origin_ = factor_.intercept ? found.median : 0;
  unit_ = std::max(found.spread, std::abs(found.median - origin_));
  if (unit_ == 0) unit_ = 1 / factor_.scale[factor_.response()];
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    const double y = clip(saturate(rows_.y()[i] - origin_) / unit_, kMaxMagnitude);
    problem_.y[i] = y + ((1 + std::abs(y)) * kJitter * (random.uniform() - 0.5));
    problem_.weight[i] = rows_.weight(i);
  }
}

std::vector<bool> StandardForm::identified() const {
  std::vector<bool> flags(factor_.response());
  for (const std::size_t j : kept_) flags[j] = true;
  return flags;
}

void StandardForm::add_change(std::span<const double> change, Extended& shifted) const {
  const std::vector<double> standard = product(transform_, change);
  for (std::size_t k = 0; k < kept_.size(); ++k) {
    shifted[kept_[k]] += static_cast<long double>(standard[k]) * unit_ * factor_.scale[kept_[k]];
  }
}

long double StandardForm::residual(std::size_t row, const Extended& shifted) const {
  long double rest = rows_.y()[row];
  if (factor_.intercept) rest -= shifted[0];
  for (std::size_t j = factor_.first_predictor(); j < shifted.size(); ++j) {
    const long double x = rows_.x(row, j - factor_.first_predictor());
    rest -= shifted[j] * (x - factor_.shift[j]);
  }
  return rest;
}

std::vector<double> StandardForm::coefficients(const Solution& solution) const {
  Extended shifted(factor_.response());
  if (factor_.intercept) shifted[0] = origin_;
  add_change(solution.gamma, shifted);
  if (!solution.basis.empty()) {
    // Refinement on the records themselves removes the jitter and the transform's round-off.
    std::vector<double> residuals(problem_.columns);
    for (int pass = 0; pass < 2; ++pass) {
      std::ranges::transform(solution.basis, residuals.begin(), [&](std::size_t row) {
        return clip(static_cast<double>(residual(row, shifted) / unit_), 1e200);
      });
      const std::vector<double> change = product(solution.inverse, residuals);
      if (all_finite(change)) add_change(change, shifted);
    }
  }
  for (std::size_t j = 1; factor_.intercept && j < shifted.size(); ++j) {
    shifted[0] -= shifted[j] * factor_.shift[j];
  }
  std::vector<double> result(shifted.size());
  std::ranges::transform(shifted, result.begin(), narrow);
  return result;
}

Matrix StandardForm::contrasts() const {
  Matrix to_user = transform_;
  for (std::size_t k = 1; factor_.intercept && k < kept_.size(); ++k) {
    const double shift = factor_.shift[kept_[k]] * factor_.scale[kept_[k]];
    for (std::size_t j = 0; j < to_user.size; ++j) to_user[0, j] -= shift * transform_[k, j];
  }
  return to_user;
}

std::vector<double> StandardForm::standard_errors(std::span<const double> variances) const {
  std::vector<double> errors(factor_.response());
  for (std::size_t k = 0; k < kept_.size(); ++k) {
    const long double variance = std::max(0.0, variances[k]);
    errors[kept_[k]] = narrow(std::sqrt(variance) * unit_ * factor_.scale[kept_[k]]);
  }
  return errors;
}

double StandardForm::objective(const std::vector<double>& coefficients, double tau) const {
  Extended shifted(coefficients.begin(), coefficients.end());
  long double sum = 0;
  for (std::size_t j = factor_.first_predictor(); j < shifted.size(); ++j) {
    if (factor_.intercept) shifted[0] += shifted[j] * factor_.shift[j];
    sum += ridge_ * shifted[j] * shifted[j];
  }
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    sum += rows_.weight(i) * pinball_loss(narrow(residual(i, shifted)), tau);
  }
  return narrow(sum);
}

}  // namespace tauline::detail
