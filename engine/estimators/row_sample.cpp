#include "tauline/row_sample.hpp"

#include <cmath>
#include <stdexcept>

#include "estimators/leverage_outliers.hpp"
#include "estimators/numeric.hpp"
#include "estimators/solver/fit_sample.hpp"
#include "estimators/sorting.hpp"
#include "estimators/validation.hpp"
#include "tauline/levels.hpp"

namespace tauline {
namespace {

constexpr double kMinCapacity = 4096;
constexpr double kMaxCapacity = 32768;
constexpr double kNegligible = 1e-15;  // Of the heaviest row's weight.

float inverse_of(double draw) { return 1 / static_cast<float>(draw); }

template <class Value>
void keep_only(std::span<const std::size_t> kept, std::vector<Value>& values) {
  if (values.empty()) return;
  std::ranges::transform(kept, values.begin(), [&values](std::size_t row) { return values[row]; });
  values.resize(kept.size());
}

}  // namespace

RowSample::Held::Held(const RowSample& sample) : rows_(nullptr, 0, 0, 0, {}) {
  const std::size_t size = sample.size();
  const std::size_t predictors = sample.predictors_;
  const std::size_t count = ((predictors + 1) * size) + sample.weights_.size();
  values_ = std::make_unique_for_overwrite<double[]>(count);  // NOLINT(*-c-arrays)
  sample.values_.copy_columns(values_.get(), size);
  double* const y = values_.get() + (predictors * size);
  std::ranges::copy(sample.weights_, y + size);
  rows_ = Rows(values_.get(), predictors, 1, size, {y, size}, {y + size, sample.weights_.size()});
}

std::size_t RowSample::capacity() const {
  if (keep_ == Keep::kEverything) return std::size_t{1} << 48U;
  // The excess loss of a sample goes as the predictors over the rows near the outermost level.
  const double tail = std::min(taus_.front(), 1 - taus_.back());
  const double wanted = 64 * static_cast<double>(predictors_ + 1) / std::sqrt(tail);
  return std::max(least_capacity_,
                  static_cast<std::size_t>(detail::clamp(wanted, kMinCapacity, kMaxCapacity)));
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
  return (weights_.empty() ? 1 : weights_[row]) * importances_[row] * inverse_draws_[row];
}

void RowSample::complete_draws() {
  while (inverse_draws_.size() < size()) inverse_draws_.push_back(inverse_of(random_.uniform()));
}

void RowSample::append(const Rows& rows, std::span<const std::size_t> chosen) {
  const auto weighted = [&rows](std::size_t row) { return rows.weight(row) != 1; };
  if (!weights_.empty() || (!rows.weights().empty() && std::ranges::any_of(chosen, weighted))) {
    weights_.resize(size(), 1);
    for (const std::size_t row : chosen) weights_.push_back(rows.weight(row));
  }
  values_.append(rows, chosen);
}

void RowSample::add(const Rows& rows, std::span<const double> importances) {
  rows.require_predictors(predictors_);
  if (!importances.empty() && importances.size() != rows.size()) {
    throw std::invalid_argument("there must be one importance for each record");
  }
  const std::size_t full = capacity() * 5 / 4;
  thread_local std::vector<std::size_t> buffer;
  std::vector<std::size_t>& chosen = buffer;
  for (std::size_t i = 0; i < rows.size();) {
    chosen.clear();
    const double threshold = threshold_;
    detail::Random random = random_;
    for (std::size_t left = full - size(); i < rows.size() && left > 0; ++i) {
      if (rows.weight(i) == 0) continue;
      const auto importance =
          static_cast<float>(importances.empty() ? 1 : detail::clamp(importances[i], 1e-6, 1e12));
      if (threshold > 0) {
        const double draw = random.uniform();
        // Most records are far short of the threshold, and need no division.
        if (rows.weight(i) * importance < 0.99 * threshold * draw) continue;
        const float inverse_draw = inverse_of(draw);
        if (rows.weight(i) * importance * inverse_draw <= threshold) continue;
        inverse_draws_.push_back(inverse_draw);
      }
      chosen.push_back(i);
      importances_.push_back(importance);
      --left;
    }
    random_ = random;
    append(rows, chosen);
    if (size() >= full) trim();
  }
}

void RowSample::keep_above(double threshold) {
  complete_draws();
  threshold_ = threshold;
  std::vector<std::size_t> kept(size());
  std::size_t count = 0;
  for (std::size_t i = 0; i < kept.size(); ++i) {
    kept[count] = i;
    count += static_cast<std::size_t>(priority(i) > threshold);
  }
  if (count == size()) return;
  kept.resize(count);
  const Held before = held();
  values_ = {};
  values_.append(before.rows(), kept);
  keep_only(kept, weights_);
  keep_only(kept, importances_);
  keep_only(kept, inverse_draws_);
}

void RowSample::trim() {
  complete_draws();
  std::vector<double> priorities(size());
  for (std::size_t i = 0; i < size(); ++i) priorities[i] = priority(i);
  detail::sort_values(priorities);
  keep_above(priorities[size() - capacity() - 1]);
}

void RowSample::merge(const RowSample& other) {
  if (this == &other) return merge(RowSample(other));
  if (other.predictors_ != predictors_ || other.taus_ != taus_ || other.options_ != options_) {
    throw std::invalid_argument("cannot merge samples of different predictors, levels or options");
  }
  if (other.threshold_ > threshold_) keep_above(other.threshold_);
  complete_draws();
  const Held theirs = other.held();
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; i < other.size(); ++i) {
    const float inverse_draw =
        i < other.inverse_draws_.size() ? other.inverse_draws_[i] : inverse_of(random_.uniform());
    if (theirs.rows().weight(i) * other.importances_[i] * inverse_draw <= threshold_) continue;
    chosen.push_back(i);
    importances_.push_back(other.importances_[i]);
    inverse_draws_.push_back(inverse_draw);
  }
  append(theirs.rows(), chosen);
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
  const Held before = held();
  std::vector<double> x;
  x.reserve(size() * map.columns.size());
  for (const ColumnMap::Column& column : map.columns) {
    x.insert(x.end(), size(), column.constant);
    const std::span values = std::span(x).last(size());
    for (const auto& [source, factor] : column.parts) {
      for (std::size_t i = 0; i < size(); ++i) values[i] += factor * before.rows().x(i, source);
    }
  }
  predictors_ = map.columns.size();
  const Rows mapped(x.data(), predictors_, 1, size(), before.rows().y());
  values_ = {};
  values_.append(mapped);
}

std::vector<double> RowSample::represented_weights() const {
  std::vector<double> weights(size(), 1);
  if (size() == 0 || (complete() && weights_.empty())) return weights;
  for (std::size_t i = 0; i < size(); ++i)
    weights[i] = std::max(weights_.empty() ? 1 : weights_[i], threshold_ / importances_[i]);
  const double least = std::max(std::ranges::max(weights) * kNegligible, kMinWeight);
  for (double& weight : weights) weight = weight < least ? 0 : std::min(weight, kMaxWeight);
  return weights;
}

RowSample::Fits RowSample::fit() const {
  if (size() == 0) return {};
  const Held own = held();
  std::vector<double> weights = represented_weights();
  Fits fits;
  if (size() > kAlwaysExact && keep_ == Keep::kSample) {
    fits.set_aside = detail::set_aside_leverage_outliers(own.rows(), weights);
  }
  std::vector<double> own_weights;
  for (std::size_t i = 0; !complete() && i < size(); ++i) {
    if (weights[i] > 0) own_weights.push_back(own.rows().weight(i));
  }
  fits.levels = detail::fit_sample(own.rows().with_weights(weights), taus_, options_,
                                   {.own_weights = own_weights}, keep_ == Keep::kEverything);
  return fits;
}

}  // namespace tauline
