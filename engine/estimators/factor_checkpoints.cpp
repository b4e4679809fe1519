#include "tauline/detail/factor_checkpoints.hpp"

#include <algorithm>
#include <cmath>

#include "estimators/dependence.hpp"

namespace tauline::detail {
namespace {

/// These two keep the checkpoints to about an eighth of the memory of a RowSample.
constexpr std::size_t kRecordsPerColumn = 8;
std::size_t max_checkpoints(std::size_t columns) { return std::clamp(640 / columns, 32UZ, 128UZ); }

}  // namespace

bool FactorCheckpoints::due(double weight, double total, std::size_t columns) const {
  const double last = factors_.empty() ? 0 : factors_.back()->weight;
  return weight > last && (weight - last) * static_cast<double>(max_checkpoints(columns)) >= total;
}

void FactorCheckpoints::append(QrFactor factor) {
  const std::size_t most = max_checkpoints(factor.columns());
  factors_.emplace_back(std::move(factor));
  records_since_ = 0;
  const auto batch_weight = [this](std::size_t b) {
    return factors_[b]->weight - (b == 0 ? 0 : factors_[b - 1]->weight);
  };
  while (factors_.size() > most) {
    const std::size_t joined = lightest_pair(factors_.size(), batch_weight);
    factors_.erase(factors_.begin() + static_cast<std::ptrdiff_t>(joined));
  }
}

void FactorCheckpoints::update(const QrFactor& factor, std::size_t records) {
  records_since_ += records;
  if (records_since_ >= std::max(QrFactor::kBlock, kRecordsPerColumn * factor.columns()) &&
      due(factor.weight, factor.weight, factor.columns())) {
    append(factor);
  }
}

void FactorCheckpoints::merge(const QrFactor& factor, const FactorCheckpoints& other) {
  for (const Shared<QrFactor>& theirs : other.factors_) {
    const double total = factor.weight + other.factors_.back()->weight;
    if (!due(factor.weight + theirs->weight, total, factor.columns())) continue;
    QrFactor both = factor;
    both.merge(*theirs);
    append(std::move(both));
  }
  records_since_ += other.records_since_;
}

void FactorCheckpoints::decay(double factor) {
  if (factors_.empty()) return;
  const double negligible = std::max(factors_.back()->weight * factor / 1024, 1e-200);
  std::erase_if(factors_, [&](const auto& old) { return old->weight * factor < negligible; });
  const double root = std::sqrt(factor);
  for (Shared<QrFactor>& shared : factors_) {
    QrFactor& checkpoint = shared.edit();
    checkpoint.weight *= factor;
    for (double& value : checkpoint.r) value *= root;
  }
}

void FactorCheckpoints::remap(const ColumnMap& map) {
  for (Shared<QrFactor>& checkpoint : factors_) checkpoint = Shared(checkpoint->mapped(map));
}

}  // namespace tauline::detail
