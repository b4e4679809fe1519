#include "tauline/detail/qr_factor.hpp"

#include <array>
#include <cmath>
#include <numeric>

#include "estimators/aligned.hpp"
#include "estimators/householder.hpp"
#include "estimators/numeric.hpp"
#include "estimators/reductions.hpp"

namespace tauline::detail {
namespace {

constexpr double kLargestScale = 0x1p1000;

double scale_for(double magnitude) {
  return magnitude * kLargestScale < 1 ? kLargestScale : std::ldexp(1, -std::ilogb(magnitude));
}

double* scratch_block(std::size_t columns) {
  thread_local AlignedVector block;
  block.resize(columns * QrFactor::kBlock);
  return block.data();
}

double column_length(const QrFactor& factor, std::size_t column) {
  double square = 0;
  for (std::size_t i = 0; i <= column; ++i) square += factor.at(i, column) * factor.at(i, column);
  return std::sqrt(square);
}

}  // namespace

QrFactor::QrFactor(std::size_t predictors, bool has_intercept)
    : intercept(has_intercept),
      shift(first_predictor() + predictors + 1),
      scale(columns(), kLargestScale),
      r(columns() * columns()) {
  if (intercept) scale[0] = 1;
}

void QrFactor::rescale(std::size_t column, double new_scale) {
  const int change = std::ilogb(new_scale) - std::ilogb(scale[column]);
  for (std::size_t i = 0; i <= column; ++i) at(i, column) = std::ldexp(at(i, column), change);
  scale[column] = new_scale;
}

void QrFactor::admit(std::size_t column, double magnitude) {
  if (magnitude * scale[column] >= 2) rescale(column, scale_for(magnitude));
}

void QrFactor::add_block(std::span<const double* const> values, const double* weights) {
  alignas(64) std::array<double, kBlock> roots{};
  if (weights == nullptr) {
    roots.fill(1);
    weight += kBlock;
  } else {
    for (std::size_t i = 0; i < kBlock; ++i) roots[i] = std::sqrt(weights[i]);
    weight += std::reduce(weights, weights + kBlock);
  }
  double* const block = scratch_block(columns());
  if (intercept) std::ranges::copy(roots, block);
  for (std::size_t j = first_predictor(); j < columns(); ++j) {
    const double* const column = values[j - first_predictor()];
    while (!standardise_column(column, shift[j], scale[j], roots.data(), block + (j * kBlock))) {
      const Extent extent = extent_of({column, kBlock});
      admit(j, std::max(-extent.min, extent.max));
    }
  }
  householder_update(r.data(), columns(), block);
  ++folds;
}

void QrFactor::fold_rows(const std::vector<double>& rows) {
  const std::size_t count = rows.size() / columns();
  for (std::size_t first = 0; first < count; first += kBlock) {
    double* const block = scratch_block(columns());
    std::fill_n(block, columns() * kBlock, 0);
    for (std::size_t i = 0; i < std::min(kBlock, count - first); ++i) {
      const double* const row = &rows[(first + i) * columns()];
      for (std::size_t j = 0; j < columns(); ++j) block[(j * kBlock) + i] = row[j];
    }
    householder_update(r.data(), columns(), block);
  }
}

void QrFactor::merge(const QrFactor& other) {
  if (other.weight == 0) return;
  if (weight == 0) {
    *this = other;
    return;
  }
  QrFactor theirs = other;
  for (std::size_t j = first_predictor(); j < columns(); ++j) {
    const double common = std::min(scale[j], theirs.scale[j]);
    rescale(j, common);
    theirs.rescale(j, common);
    theirs.at(0, j) += ((theirs.shift[j] * common) - (shift[j] * common)) * theirs.at(0, 0);
  }
  fold_rows(theirs.r);
  weight += theirs.weight;
  folds += theirs.folds + 1;
}

void QrFactor::decay(double factor) {
  weight *= factor;
  if (weight < 1e-200) {
    *this = QrFactor(columns() - first_predictor() - 1, intercept);
    return;
  }
  folds *= factor;
  for (double& value : r) value *= std::sqrt(factor);
  // The shift and scale follow the records that still count, not those forgotten.
  for (std::size_t j = first_predictor(); j < columns(); ++j) {
    if (intercept) {
      const double old = shift[j] * scale[j];
      shift[j] = saturate((old + (at(0, j) / at(0, 0))) / scale[j]);
      at(0, j) -= ((shift[j] * scale[j]) - old) * at(0, 0);
    }
    const double typical = column_length(*this, j) / std::sqrt(weight) / scale[j];
    rescale(j, scale_for(saturate(std::abs(shift[j]) + typical)));
  }
}

QrFactor QrFactor::mapped(const ColumnMap& map) const {
  QrFactor result(map.columns.size(), intercept);
  result.weight = weight;
  result.folds = folds;
  std::vector<ColumnMap::Column> sources = map.columns;
  sources.push_back({.parts = {{response() - first_predictor(), 1}}});
  std::vector<double> rows(columns() * result.columns());
  if (intercept) rows[0] = at(0, 0);
  for (std::size_t j = first_predictor(); j < result.columns(); ++j) {
    const ColumnMap::Column& source = sources[j - first_predictor()];
    // Without an intercept, a constant is the sum of a category's indicators; the caller says so.
    result.shift[j] = source.constant;
    result.admit(j, std::abs(source.constant));
    for (const auto& [predictor, factor] : source.parts) {
      result.shift[j] += factor * shift[first_predictor() + predictor];
      result.scale[j] = std::min(result.scale[j], scale[first_predictor() + predictor]);
    }
    for (const auto& [predictor, factor] : source.parts) {
      const std::size_t k = first_predictor() + predictor;
      for (std::size_t i = 0; i <= k; ++i) {
        rows[(i * result.columns()) + j] += factor * at(i, k) * (result.scale[j] / scale[k]);
      }
    }
  }
  result.fold_rows(rows);
  return result;
}

void QrFactor::add_ridge(double ridge) {
  if (ridge == 0) return;
  std::vector<double> rows(columns() * columns());
  for (std::size_t j = first_predictor(); j < response(); ++j) {
    admit(j, std::sqrt(ridge) * 1e-40);
    rows[(j * columns()) + j] = std::sqrt(ridge) * scale[j];
  }
  fold_rows(rows);
}

double QrFactor::round_off() const { return kEpsilon * (64 + (8 * std::sqrt(folds))); }

void QrFactor::drop_unidentified() {
  std::vector<double> lengths(columns());
  std::vector<double> slopes(columns());
  for (std::size_t j = 0; j < response(); ++j) {
    lengths[j] = column_length(*this, j) + (std::abs(shift[j] * scale[j]) * std::sqrt(weight));
    // A column made from others inherits their round-off, in proportion to its slopes on them.
    double noise = lengths[j];
    for (std::size_t i = j; i-- > 0;) {
      double rest = at(i, j);
      for (std::size_t k = i + 1; k < j; ++k) rest -= at(i, k) * slopes[k];
      slopes[i] = at(i, i) == 0 ? 0 : rest / at(i, i);
      noise += std::abs(slopes[i]) * lengths[i];
    }
    if (at(j, j) > round_off() * noise) continue;
    at(j, j) = 0;
    const auto row = std::span(r).subspan(j * columns(), columns());
    if (std::ranges::all_of(row, [](double value) { return value == 0; })) continue;
    const std::vector<double> rest(row.begin(), row.end());
    std::ranges::fill(row, 0);
    fold_rows(rest);
  }
}

std::vector<double> QrFactor::inverse() const {
  const std::size_t size = response();
  std::vector<double> result(size * size);
  for (std::size_t i = size; i-- > 0;) {
    if (at(i, i) == 0) continue;
    double* const row = &result[i * size];
    row[i] = 1;
    for (std::size_t k = i + 1; k < size; ++k) {
      for (std::size_t j = k; j < size; ++j) row[j] -= at(i, k) * result[(k * size) + j];
    }
    for (std::size_t j = i; j < size; ++j) row[j] /= at(i, i);
  }
  return result;
}

RunningFactor::RunningFactor(QrFactor factor, double ridge)
    : intercept(factor.intercept),
      shift(factor.shift),
      per_pivots(shift.size()),
      scale(padded(shift.size())),
      scaled_shift(scale.size()),
      rows(shift.size() * scale.size()) {
  for (std::size_t j = 0; j < factor.columns(); ++j) {
    // A column of zeros has shown no scale yet.
    if (factor.scale[j] == kLargestScale) factor.admit(j, 1);
  }
  factor.add_ridge(ridge);
  factor.drop_unidentified();
  round_off = factor.round_off();
  for (std::size_t j = 0; j < factor.columns(); ++j) {
    scale[j] = factor.scale[j];
    scaled_shift[j] = shift[j] * scale[j];
    if (factor.at(j, j) == 0) continue;
    const double per_diagonal = 1 / factor.at(j, j);
    per_pivots[j] = clamp(per_diagonal * per_diagonal, 1e-300, 1e290);
    for (std::size_t k = j + 1; k < factor.columns(); ++k)
      rows[(j * scale.size()) + k] = factor.at(j, k) * per_diagonal;
  }
}

}  // namespace tauline::detail
