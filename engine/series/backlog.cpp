#include "series/backlog.hpp"

#include "estimators/aligned.hpp"

namespace tauline {

void Backlog::add(const Rows& rows, std::span<const std::int64_t> times) {
  if (!rows.weights().empty() || !weights_.empty()) {
    weights_.resize(size(), 1);
    for (std::size_t i = 0; i < rows.size(); ++i) weights_.push_back(rows.weight(i));
  }
  times_.insert(times_.end(), times.begin(), times.end());
  values_.append(rows);
}

void Backlog::replay(
    std::size_t predictors,
    const std::function<void(const Rows&, std::span<const std::int64_t>)>& take) const {
  detail::AlignedVector columns((predictors + 1) * size());
  values_.copy_columns(columns.data(), size());
  take(Rows(columns.data(), predictors, 1, size(), std::span(columns).last(size()), weights_),
       times_);
}

}  // namespace tauline
