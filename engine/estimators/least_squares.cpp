#include "tauline/least_squares.hpp"

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "estimators/aligned.hpp"
#include "estimators/batch_scores.hpp"
#include "estimators/numeric.hpp"
#include "estimators/rotations.hpp"
#include "estimators/validation.hpp"

namespace tauline {
namespace {

using detail::narrow;
using detail::QrFactor;
constexpr std::size_t kBlock = QrFactor::kBlock;

/// Folds in up to a block of records, each its predictors and then y.
void fold_records(QrFactor& factor, std::span<const double> records,
                  std::span<const double> weights) {
  if (weights.empty()) return;
  const std::size_t width = records.size() / weights.size();
  thread_local detail::AlignedVector block;
  thread_local std::vector<const double*> columns;
  block.resize((width + 1) * kBlock);
  columns.resize(width);
  for (std::size_t j = 0; j < width; ++j) {
    double* const column = &block[j * kBlock];
    for (std::size_t i = 0; i < weights.size(); ++i) column[i] = records[(i * width) + j];
    std::fill(column + weights.size(), column + kBlock, 0);
    columns[j] = column;
  }
  double* const padded_weights = &block[width * kBlock];
  std::fill(std::ranges::copy(weights, padded_weights).out, padded_weights + kBlock, 0);
  factor.add_block(columns, padded_weights);
}

/// The coefficients of the standardised columns.
std::vector<long double> back_substitute(const QrFactor& factor) {
  std::vector<long double> solution(factor.response());
  for (std::size_t i = factor.response(); i-- > 0;) {
    if (factor.at(i, i) == 0) continue;
    long double rest = factor.at(i, factor.response());
    for (std::size_t k = i + 1; k < factor.response(); ++k) rest -= factor.at(i, k) * solution[k];
    solution[i] = rest / factor.at(i, i);
  }
  return solution;
}

/// Turns the factor's inverse into a root of the coefficients' covariance, row after row.
std::vector<double> covariance_root(const QrFactor& factor, std::vector<double> inverse) {
  const std::size_t size = factor.response();
  // The intercept is wanted where the predictors are zero, not at their shift.
  for (std::size_t i = 1; factor.intercept && i < size; ++i) {
    for (std::size_t j = i; j < size; ++j) {
      inverse[j] -= factor.shift[i] * factor.scale[i] * inverse[(i * size) + j];
    }
  }
  return inverse;
}

std::vector<double> standard_errors(const QrFactor& factor, long double residual_sd,
                                    std::span<const double> widenings) {
  const std::size_t size = factor.response();
  const std::vector<double> root = covariance_root(factor, factor.inverse());
  std::vector<double> errors(size);
  for (std::size_t i = 0; i < size; ++i) {
    long double square = 0;
    for (const long double value : std::span(root).subspan(i * size, size)) {
      square += value * value;
    }
    const double widening = widenings.empty() ? 1 : widenings[i];
    errors[i] = narrow(std::sqrt(square) * residual_sd * factor.scale[i] * widening);
  }
  return errors;
}

}  // namespace

double LeastSquaresFit::predict(std::span<const double> x) const {
  const double unused = 0;
  const auto slopes = std::span(coefficients).subspan(intercept ? 1 : 0);
  Rows::by_row(x, {&unused, 1}).require_predictors(slopes.size());
  long double sum = intercept ? coefficients[0] : 0;
  for (std::size_t j = 0; j < x.size(); ++j) sum += static_cast<long double>(slopes[j]) * x[j];
  return narrow(sum);
}

LeastSquares::LeastSquares(std::size_t predictors, RegressionOptions options, Errors errors)
    : ridge_(options.ridge), factor_(predictors, options.intercept) {
  options.validate();
  if (errors == Errors::kRobust) batches_.emplace();
}

void LeastSquares::set_shifts() {
  for (std::size_t j = factor_.first_predictor(); j < factor_.columns(); ++j) {
    const double value = pending_[j - factor_.first_predictor()];
    if (factor_.intercept) factor_.shift[j] = value;
    factor_.admit(j, std::abs(value));
  }
}

inline void LeastSquares::keep(const Rows& rows, std::size_t row) {
  const double weight = rows.weight(row);
  if (weight == 0) return;
  for (std::size_t j = 0; j < rows.predictors(); ++j) pending_.push_back(rows.x(row, j));
  pending_.push_back(rows.y()[row]);
  if (factor_.weight == 0 && pending_weights_.empty()) set_shifts();
  pending_weights_.push_back(weight);
  if (pending_weights_.size() == kBlock) flush();
}

void LeastSquares::add(std::span<const double> x, double y, double weight) {
  // Only a finite value times zero is zero. For a bad record, Rows throws the error.
  double zero_if_finite = y * 0;
  for (const double value : x) zero_if_finite += value * 0;
  if (zero_if_finite != 0 || x.size() != predictors() || !is_valid_weight(weight))
    return add(Rows::by_row(x, {&y, 1}, {&weight, 1}));
  running_.reset();
  keep(Rows(x.data(), x.size(), x.size(), 1, {&y, 1}, {&weight, 1}), 0);
}

std::size_t LeastSquares::keep_some(const Rows& rows) {
  const std::size_t count = std::min(rows.size(), kBlock - pending_weights_.size());
  const std::size_t width = rows.predictors() + 1;
  pending_.resize(pending_.size() + (count * width));
  const std::span fresh = std::span(pending_).last(count * width);
  for (std::size_t j = 0; j + 1 < width; ++j) {
    for (std::size_t i = 0; i < count; ++i) fresh[(i * width) + j] = rows.x(i, j);
  }
  for (std::size_t i = 0; i < count; ++i) fresh[((i + 1) * width) - 1] = rows.y()[i];
  pending_weights_.resize(pending_weights_.size() + count, 1);
  if (pending_weights_.size() == kBlock) flush();
  return count;
}

void LeastSquares::note_block(std::size_t records, std::span<const double> responses,
                              std::span<const double> weights) {
  if (!batches_) return;
  batches_->count(records, weights);
  batches_->checkpoints.update(factor_, records);
  if (predictors() == 0) batches_->responses.add(responses, weights);
}

void LeastSquares::flush() {
  fold_records(factor_, pending_, pending_weights_);
  note_block(pending_weights_.size(), pending_, pending_weights_);
  pending_.clear();
  pending_weights_.clear();
  running_.reset();
}

void LeastSquares::add(const Rows& rows) {
  rows.require_predictors(predictors());
  running_.reset();
  thread_local std::vector<const double*> columns;
  for (std::size_t i = 0; i < rows.size();) {
    // Whole blocks of columns are read where they lie.
    if (pending_.empty() && factor_.weight > 0 && rows.size() - i >= kBlock &&
        (rows.row_stride() == 1 || rows.predictors() == 0)) {
      const auto weights = rows.slice(i, kBlock).weights();
      if (std::ranges::find(weights, 0) == weights.end()) {
        columns.resize(rows.predictors() + 1);
        for (std::size_t j = 0; j < rows.predictors(); ++j) columns[j] = &rows.x(i, j);
        columns.back() = &rows.y()[i];
        factor_.add_block(columns, weights.empty() ? nullptr : weights.data());
        note_block(kBlock, rows.y().subspan(i, kBlock), weights);
        i += kBlock;
        continue;
      }
    }
    if (factor_.weight == 0 && pending_.empty()) keep(rows, i++);
    if (rows.weights().empty()) {
      i += keep_some(rows.slice(i, rows.size() - i));
    } else if (i < rows.size()) {
      keep(rows, i++);
    }
  }
}

void LeastSquares::start_running() {
  running_.emplace(factor_, ridge_);
  for (std::size_t i = 0; i < pending_weights_.size(); ++i) {
    forecast_and_rotate(*running_, &pending_[i * (predictors() + 1)], pending_weights_[i]);
  }
}

void LeastSquares::forecast_and_add(const Rows& rows, std::span<double> forecasts) {
  rows.require_predictors(predictors());
  if (forecasts.size() != rows.size()) {
    throw std::invalid_argument("there must be room for one forecast a record");
  }
  std::vector<double> record(predictors() + 1);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    forecasts[i] = std::numeric_limits<double>::quiet_NaN();
    if (factor_.weight > 0 || !pending_.empty()) {
      if (!running_) start_running();
      for (std::size_t j = 0; j < predictors(); ++j) record[j] = rows.x(i, j);
      record.back() = rows.y()[i];
      forecasts[i] = forecast_and_rotate(*running_, record.data(), rows.weight(i));
    }
    keep(rows, i);
  }
}

void LeastSquares::merge(const LeastSquares& other) {
  if (other.predictors() != predictors() || other.factor_.intercept != factor_.intercept ||
      other.ridge_ != ridge_) {
    throw std::invalid_argument("cannot merge least squares of different predictors or options");
  }
  const QrFactor theirs = other.factor();
  const detail::StreamBatches their_batches = other.batches();
  const std::size_t their_pending = other.pending_weights_.size();
  flush();
  if (batches_) batches_->merge(factor_, their_batches);
  factor_.merge(theirs);
  if (batches_) batches_->checkpoints.update(factor_, their_pending);
}

void LeastSquares::decay(double factor) {
  detail::require_decay_factor(factor);
  flush();
  factor_.decay(factor);
  if (batches_) batches_->decay(factor);
}

void LeastSquares::remap(const ColumnMap& map) {
  flush();
  factor_ = factor_.mapped(map);
  if (!batches_) return;
  batches_->checkpoints.remap(map);
  if (predictors() > 0) batches_->responses = {};
}

QrFactor LeastSquares::factor() const {
  QrFactor factor = factor_;
  fold_records(factor, pending_, pending_weights_);
  return factor;
}

detail::StreamBatches LeastSquares::batches() const {
  if (!batches_) return {};
  detail::StreamBatches all = *batches_;
  all.count(pending_weights_.size(), pending_weights_);
  if (predictors() == 0) all.responses.add(pending_, pending_weights_);
  return all;
}

std::vector<double> LeastSquares::widenings(const QrFactor& solved,
                                            std::span<const long double> solution,
                                            double residual_sd, const Rows& records) const {
  if (!batches_) return {};
  detail::StreamBatches all{batches_->records, batches_->weight, batches_->squared_weight};
  all.count(pending_weights_.size(), pending_weights_);
  if (!detail::can_measure_dependence(all.records, all.weight, all.squared_weight)) return {};
  const std::vector<double> coefficients(solution.begin(), solution.end());
  const detail::BatchSums scores =
      records.size() > 0
          ? detail::batch_scores(solved, coefficients, records)
          : detail::batch_scores(solved, coefficients, batches_->checkpoints, factor());
  // A weight stands for that many independent records, although they share one residual.
  const double noise = residual_sd * residual_sd * all.squared_weight / all.weight;
  const std::size_t size = solved.response();
  const std::vector<double> inverse = solved.inverse();
  const std::vector<double> root = covariance_root(solved, inverse);
  std::vector<double> result(size);
  std::vector<double> influence(size);
  for (std::size_t i = 0; i < size; ++i) {
    const auto row = std::span(root).subspan(i * size, size);
    const auto times = [row](const double* values) {
      return std::transform_reduce(row.begin(), row.end(), values, 0.0);
    };
    for (std::size_t j = 0; j < size; ++j) influence[j] = times(&inverse[j * size]);
    result[i] = scores.dependence(influence, noise * times(row.data())).widening();
  }
  return result;
}

std::optional<LeastSquaresFit> LeastSquares::fit() const { return fit(Rows(nullptr, 0, 0, 0, {})); }

std::optional<LeastSquaresFit> LeastSquares::fit(const Rows& records) const {
  records.require_predictors(predictors());
  QrFactor factor = this->factor();
  if (factor.weight == 0) return std::nullopt;
  const std::size_t y = factor.response();
  long double total_square = 0;
  for (std::size_t i = factor.first_predictor(); i <= y; ++i) {
    total_square += static_cast<long double>(factor.at(i, y)) * factor.at(i, y);
  }
  factor.add_ridge(ridge_);
  factor.drop_unidentified();

  LeastSquaresFit fit;
  fit.intercept = factor.intercept;
  const std::vector<long double> solution = back_substitute(factor);
  long double at_zero = static_cast<long double>(factor.shift[y]) * factor.scale[y];
  long double residual_square = static_cast<long double>(factor.at(y, y)) * factor.at(y, y);
  double freedom = factor.weight;
  for (std::size_t j = 0; j < y; ++j) {
    const long double slope = solution[j] * factor.scale[j];
    at_zero -= slope * factor.shift[j];
    if (j >= factor.first_predictor()) residual_square -= ridge_ * slope * slope;
    fit.coefficients.push_back(narrow(slope / factor.scale[y]));
    fit.identified.push_back(factor.at(j, j) != 0);
    freedom -= fit.identified.back() ? 1 : 0;
  }
  if (factor.intercept) fit.coefficients[0] = narrow((solution[0] + at_zero) / factor.scale[y]);
  residual_square = std::max(residual_square, 0.0L);
  if (freedom > 0) {
    const long double residual_sd = std::sqrt(residual_square / freedom) / factor.scale[y];
    fit.residual_sd = narrow(residual_sd);
    fit.standard_errors = standard_errors(
        factor, residual_sd,
        widenings(factor, solution, narrow(residual_sd * factor.scale[y]), records));
  }
  if (total_square > 0) fit.r_squared = std::max(0.0, narrow(1 - (residual_square / total_square)));
  return fit;
}

bool LeastSquares::operator==(const LeastSquares& other) const {
  return ridge_ == other.ridge_ && factor_ == other.factor_ && pending_ == other.pending_ &&
         pending_weights_ == other.pending_weights_ && batches_ == other.batches_;
}

}  // namespace tauline
