#include "tauline/row_sample.hpp"

#include <cmath>
#include <stdexcept>

#include "estimators/numeric.hpp"
#include "estimators/solver/fit_sample.hpp"
#include "estimators/validation.hpp"
#include "estimators/wild_rows.hpp"
#include "tauline/levels.hpp"

namespace tauline {
namespace {

constexpr double kLeastCapacity = 4096;
constexpr double kMostCapacity = 32768;
constexpr double kNegligible = 1e-15;  // Of the heaviest row's weight.

}  // namespace

std::size_t RowSample::capacity() const {
  if (keep_ == Keep::kEverything) return std::size_t{1} << 48U;
  // The excess loss of a sample goes as the predictors over the rows near the outermost level.
  const double tail = std::min(taus_.front(), 1 - taus_.back());
  const double wanted = 64 * static_cast<double>(predictors_ + 1) / std::sqrt(tail);
  return static_cast<std::size_t>(detail::clamp(wanted, kLeastCapacity, kMostCapacity));
}

RowSample::RowSample(std::size_t predictors, std::vector<double> taus, RegressionOptions options,
                     Keep keep)
    : predictors_(predictors),
      taus_(checked_levels(std::move(taus))),
      options_(options),
      keep_(keep) {
  options.validate();
}

double RowSample::priority(std::size_t row) const {
  return rows().weight(row) * importances_[row] * lucks_[row];
}

float RowSample::draw_luck() { return 1 / static_cast<float>(random_.uniform()); }

void RowSample::draw_missing_luck() {
  while (lucks_.size() < size()) lucks_.push_back(draw_luck());
}

void RowSample::make_room(std::size_t rows) {
  if (rows <= y_.capacity()) return;
  // Doubling would waste too much across many small series.
  rows += keep_ == Keep::kEverything
              ? rows
              : std::max<std::size_t>(size() / (size() < kAlwaysExact ? 24 : 4), 3);
  x_.reserve(rows * predictors_);
  y_.reserve(rows);
  importances_.reserve(rows);
}

void RowSample::append(const Rows& rows, std::size_t row, float importance) {
  make_room(size() + 1);
  if (rows.weight(row) != 1 || !weights_.empty()) {
    weights_.resize(size(), 1);
    weights_.push_back(rows.weight(row));
  }
  for (std::size_t j = 0; j < predictors_; ++j) x_.push_back(rows.x(row, j));
  y_.push_back(rows.y()[row]);
  importances_.push_back(importance);
}

void RowSample::add(const Rows& rows, std::span<const double> importances) {
  rows.require_predictors(predictors_);
  if (!importances.empty() && importances.size() != rows.size()) {
    throw std::invalid_argument("there must be one importance for each record");
  }
  const std::size_t full = capacity() * 5 / 4;
  make_room(std::min(full, size() + rows.size()));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows.weight(i) == 0) continue;
    const auto importance =
        static_cast<float>(importances.empty() ? 1 : detail::clamp(importances[i], 1e-6, 1e12));
    if (!complete()) {
      const float luck = draw_luck();
      if (rows.weight(i) * importance * luck <= threshold_) continue;
      lucks_.push_back(luck);
    }
    append(rows, i, importance);
    if (size() >= full) trim();
  }
}

void RowSample::keep_above(double threshold) {
  draw_missing_luck();
  threshold_ = threshold;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < size(); ++i) {
    if (priority(i) <= threshold) continue;
    for (std::size_t j = 0; j < predictors_; ++j) {
      x_[(kept * predictors_) + j] = x_[(i * predictors_) + j];
    }
    if (!weights_.empty()) weights_[kept] = weights_[i];
    y_[kept] = y_[i];
    importances_[kept] = importances_[i];
    lucks_[kept++] = lucks_[i];
  }
  x_.resize(kept * predictors_);
  y_.resize(kept);
  importances_.resize(kept);
  lucks_.resize(kept);
  if (!weights_.empty()) weights_.resize(kept);
}

void RowSample::trim() {
  draw_missing_luck();
  std::vector<double> priorities(size());
  for (std::size_t i = 0; i < size(); ++i) priorities[i] = priority(i);
  const auto first_dropped = priorities.begin() + static_cast<std::ptrdiff_t>(capacity());
  std::ranges::nth_element(priorities, first_dropped, std::greater());
  keep_above(*first_dropped);
}

void RowSample::merge(const RowSample& other) {
  if (this == &other) return merge(RowSample(other));
  if (other.predictors_ != predictors_ || other.taus_ != taus_ || other.options_ != options_) {
    throw std::invalid_argument("cannot merge samples of different predictors, levels or options");
  }
  if (other.threshold_ > threshold_) keep_above(other.threshold_);
  draw_missing_luck();
  make_room(size() + other.size());
  for (std::size_t i = 0; i < other.size(); ++i) {
    const float luck = i < other.lucks_.size() ? other.lucks_[i] : draw_luck();
    if (other.rows().weight(i) * other.importances_[i] * luck <= threshold_) continue;
    append(other.rows(), i, other.importances_[i]);
    lucks_.push_back(luck);
  }
  if (size() >= capacity() * 5 / 4) trim();
}

void RowSample::decay(double factor) {
  detail::require_decay_factor(factor);
  weights_.resize(size(), 1);
  double heaviest = 0;
  for (double& weight : weights_) heaviest = std::max(heaviest, weight *= factor);
  keep_above(std::max({threshold_ * factor, heaviest * kNegligible * kNegligible, 1e-200}));
}

void RowSample::remap(const ColumnMap& map) {
  std::vector<double> x;
  x.reserve(y_.capacity() * map.columns.size());
  for (std::size_t i = 0; i < size(); ++i) {
    for (const ColumnMap::Column& column : map.columns) {
      double value = column.constant;
      for (const auto& [source, factor] : column.parts) value += factor * rows().x(i, source);
      x.push_back(value);
    }
  }
  x_ = std::move(x);
  predictors_ = map.columns.size();
}

RowSample::Fits RowSample::fit() const {
  const Rows held = rows();
  std::vector<double> weights(size());
  double heaviest = 0;
  for (std::size_t i = 0; i < size(); ++i) {
    weights[i] = std::max(held.weight(i), threshold_ / importances_[i]);
    heaviest = std::max(heaviest, weights[i]);
  }
  for (double& weight : weights) {
    if (weight < std::max(heaviest * kNegligible, kMinWeight)) weight = 0;
    weight = std::min(weight, kMaxWeight);
  }
  Fits fits;
  if (size() > kAlwaysExact && keep_ == Keep::kSample)
    fits.set_aside = detail::set_aside_wild_rows(held, weights);

  std::vector<std::size_t> used;
  for (std::size_t i = 0; i < size(); ++i) {
    if (weights[i] > 0) used.push_back(i);
  }
  if (used.empty()) return fits;
  std::vector<double> x(used.size() * predictors_);
  std::vector<double> y;
  std::vector<double> own_weights;
  for (const std::size_t i : used) {
    for (std::size_t j = 0; j < predictors_; ++j) x[(j * used.size()) + y.size()] = held.x(i, j);
    y.push_back(y_[i]);
    if (keep_ == Keep::kSample) own_weights.push_back(held.weight(i));
  }
  std::erase(weights, 0.0);
  fits.levels = detail::fit_sample(Rows(x.data(), predictors_, 1, y.size(), y, weights), taus_,
                                   options_, own_weights);
  return fits;
}

}  // namespace tauline
