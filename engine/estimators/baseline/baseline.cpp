#include "tauline/baseline.hpp"

#include <stdexcept>

#include "estimators/aligned.hpp"
#include "estimators/validation.hpp"

namespace tauline {
namespace {

constexpr std::size_t kRowsKeptForCurve = 32768;

}  // namespace

Baseline::Baseline(std::size_t predictors, std::vector<double> taus, RegressionOptions options,
                   Times times)
    : Baseline(RowSample(predictors, std::move(taus), options), times) {}

Baseline::Baseline(RowSample sample, Times times)
    : sample_(std::move(sample)), timed_(times == Times::kLocal) {
  sample_.raise_capacity(kRowsKept);
  if (!timed_) return;
  ColumnMap map = ColumnMap::widening(sample_.predictors(), sample_.predictors() + 1);
  map.columns.back().constant = BaselineFit::kUnknownTime;
  sample_.remap(map);
}

void Baseline::enlarge() { sample_.raise_capacity(kRowsKeptForCurve); }

void Baseline::add(const Rows& rows, std::span<const double> times,
                   std::span<const double> importances) {
  if (!timed_) return sample_.add(rows, importances);
  rows.require_predictors(predictors());
  const std::size_t size = rows.size();
  if (times.size() != size || !detail::all_finite(times))
    throw std::invalid_argument("there must be one finite time for each record");
  detail::AlignedVector x(sample_.predictors() * size);
  for (std::size_t j = 0; j < predictors(); ++j) {
    for (std::size_t i = 0; i < size; ++i) x[(j * size) + i] = rows.x(i, j);
  }
  std::ranges::copy(times, x.end() - std::ssize(times));
  sample_.add(Rows(x.data(), sample_.predictors(), 1, size, rows.y(), rows.weights()), importances);
}

void Baseline::merge(const Baseline& other) {
  if (other.timed_ != timed_)
    throw std::invalid_argument("cannot merge baselines with and without times");
  sample_.raise_capacity(other.sample_.capacity());
  sample_.merge(other.sample_);
}

void Baseline::remap(ColumnMap map) {
  if (timed_) map.columns.push_back({.parts = {{predictors(), 1}}});
  sample_.remap(map);
}

std::optional<BaselineFit> Baseline::fit(BaselineFit::Options options) const {
  return BaselineFit::of(sample_, timed_, options);
}

}  // namespace tauline
