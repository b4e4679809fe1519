#include "estimators/batch_scores.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace tauline::detail {
namespace {

/// The score of all the records in `part`.
std::vector<double> score_of(const QrFactor& part, const QrFactor& units,
                             std::span<const double> solution) {
  const std::size_t y = units.response();
  std::vector<double> score(y);
  std::vector<double> rescaling(y + 1);
  std::vector<double> row(y + 1);
  for (std::size_t j = 0; j <= y; ++j) rescaling[j] = units.scale[j] / part.scale[j];
  for (std::size_t i = 0; i < y; ++i) {
    for (std::size_t j = i; j <= y; ++j) row[j] = part.at(i, j) * rescaling[j];
    for (std::size_t j = 1; i == 0 && j <= y; ++j) {
      row[j] += ((part.shift[j] * units.scale[j]) - (units.shift[j] * units.scale[j])) * row[0];
    }
    double residual = row[y];
    for (std::size_t j = i; j < y; ++j) residual -= row[j] * solution[j];
    for (std::size_t j = i; j < y; ++j) score[j] += row[j] * residual;
  }
  return score;
}

}  // namespace

BatchSums batch_scores(const QrFactor& factor, std::span<const double> solution, const Rows& rows) {
  const std::size_t y = factor.response();
  const std::size_t height = padded(rows.size());
  AlignedVector z(height * (y + 1));
  for (std::size_t j = 0; j <= y; ++j) {
    double* const column = &z[j * height];
    std::fill(column + rows.size(), column + height, 0);
    if (j < factor.first_predictor()) {
      std::fill_n(column, rows.size(), 1);
      continue;
    }
    const double* const raw = j == y ? rows.y().data() : &rows.x(0, j - factor.first_predictor());
    const std::size_t stride = j == y ? 1 : rows.row_stride();
    const double scale = factor.scale[j];
    const double shift = factor.shift[j] * scale;
    for (std::size_t i = 0, size = rows.size(); i < size; ++i)
      column[i] = (raw[i * stride] * scale) - shift;
  }
  const Columns columns{z.data(), height, y};
  AlignedVector residuals(height);
  subtract_product(&z[y * height], columns, solution.data(), residuals.data());
  for (std::size_t i = 0; i < rows.weights().size(); ++i) residuals[i] *= rows.weight(i);
  return {columns, residuals, 0, rows.size()};
}

BatchSums batch_scores(const QrFactor& factor, std::span<const double> solution,
                       const FactorCheckpoints& checkpoints, const QrFactor& whole) {
  std::vector<const QrFactor*> ends;
  for (const Shared<QrFactor>& checkpoint : checkpoints.factors()) {
    if (checkpoint->weight < whole.weight) ends.push_back(&*checkpoint);
  }
  ends.push_back(&whole);
  // The total is not zero under a ridge, and batches differ in weight, so each gives up its share.
  const std::vector<double> total = score_of(whole, factor, solution);
  BatchSums scores(ends.size(), total.size());
  std::vector<double> before(total.size());
  for (std::size_t b = 0; b < ends.size(); ++b) {
    const std::vector<double> score = score_of(*ends[b], factor, solution);
    for (std::size_t j = 0; j < total.size(); ++j) {
      const double centred = score[j] - (total[j] * ends[b]->weight / whole.weight);
      scores.at(b, j) = centred - std::exchange(before[j], centred);
    }
  }
  return scores;
}

}  // namespace tauline::detail
