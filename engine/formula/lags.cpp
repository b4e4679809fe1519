#include "formula/lags.hpp"

#include <algorithm>

namespace tauline {

void Lags::delay(std::size_t factor, std::size_t lag, std::uint64_t count,
                 std::span<double> values) const {
  const std::vector<double>& ring = rings_[factor];
  const std::size_t from_ring = std::min(lag, values.size());
  std::ranges::copy_backward(values.first(values.size() - from_ring), values.end());
  for (std::size_t i = 0, place = count % lag; i < from_ring;
       ++i, place = place + 1 == lag ? 0 : place + 1) {
    values[i] = place < ring.size() ? ring[place] : 0;
  }
}

void Lags::add(const Plan& plan, const Records& records, std::span<const Row> rows,
               std::uint64_t count) {
  for (std::size_t f = 0; f < rings_.size(); ++f) {
    const std::size_t lag = plan.factors[f].lag;
    if (lag == 0) continue;
    rings_[f].resize(std::min<std::uint64_t>(lag, count + rows.size()));
    std::size_t place = count % lag;
    for (const Row row : rows) {
      rings_[f][place] = records.factors[f].parts[0][row];
      place = place + 1 == lag ? 0 : place + 1;
    }
  }
}

void Lags::merge(const Plan& plan, std::uint64_t count, const Lags& other,
                 std::uint64_t other_count) {
  const bool adopt = count < plan.longest_lag && other_count > count;
  if (adopt) rings_ = other.rings_;
  for (std::size_t f = 0; f < rings_.size(); ++f) {
    const std::size_t lag = plan.factors[f].lag;
    if (lag == 0) continue;
    std::vector<double>& ring = rings_[f];
    ring.resize(lag, ring.empty() ? 0 : ring.front());
    const std::uint64_t shift = (adopt ? count : other_count) % lag;
    std::ranges::rotate(ring, ring.end() - static_cast<std::ptrdiff_t>(shift));
  }
}

}  // namespace tauline
