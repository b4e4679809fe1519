#include "formula/lags.hpp"

#include <algorithm>
#include <utility>

namespace tauline {

std::size_t Lags::rows_without_value(const Plan& plan, const Records& records,
                                     std::span<const Row> rows, std::uint64_t count) const {
  std::size_t by_time = 0;
  if (!by_time_.empty() && !spans_lags_) {
    for (std::int64_t earliest = earliest_; by_time < rows.size(); ++by_time) {
      const std::int64_t time = records.times[rows[by_time]];
      if (time - plan.longest_time_lag.count() >= earliest) break;
      earliest = std::min(earliest, time);
    }
  }
  const std::size_t by_count = count < plan.longest_lag ? plan.longest_lag - count : 0;
  return std::max(by_time, std::min(by_count, rows.size()));
}

void Lags::delay(std::size_t factor, Duration lag, const Records& records,
                 std::span<const Row> rows, std::span<double> values) const {
  if (rows.size() == 1) {
    values[0] = by_time_[factor].at(records.times[rows[0]] - lag.count());
    return;
  }
  thread_local TimeLag ahead;
  ahead = by_time_[factor];
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::int64_t time = records.times[rows[i]];
    ahead.add(time, std::exchange(values[i], ahead.at(time - lag.count())), lag);
  }
}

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
  for (std::size_t f = 0; f < by_time_.size(); ++f) {
    const Duration lag = plan.factors[f].time_lag;
    if (lag.count() == 0) continue;
    for (const Row row : rows) {
      const std::int64_t time = records.times[row];
      by_time_[f].add(time, records.factors[f].parts[0][row], lag);
      spans_lags_ = spans_lags_ || time - plan.longest_time_lag.count() >= earliest_;
      earliest_ = std::min(earliest_, time);
    }
  }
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
  if (!spans_lags_ && other.spans_lags_) {
    by_time_ = other.by_time_;
    spans_lags_ = true;
  }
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
