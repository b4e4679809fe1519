#include "tauline/detail/waiting_rows.hpp"

namespace tauline::detail {

void WaitingRows::append(const Rows& more) {
  const std::size_t before = size();
  const std::size_t predictors = more.predictors();
  // Doubling would waste too much across many series.
  x.reserve((before + more.size() + 1) / 2 * 2 * predictors);
  x.resize((before + more.size()) * predictors);
  for (std::size_t j = 0; j < predictors; ++j) {
    for (std::size_t i = 0; i < more.size(); ++i) x[((before + i) * predictors) + j] = more.x(i, j);
  }
  y.insert(y.end(), more.y().begin(), more.y().end());
  for (std::size_t i = 0; i < more.size() && !(weights.empty() && more.weights().empty()); ++i) {
    if (more.weight(i) != 1) weights.resize(before + i, 1);
    if (more.weight(i) != 1 || !weights.empty()) weights.push_back(more.weight(i));
  }
}

void WaitingRows::clear() {
  x.clear();
  y.clear();
  weights.clear();
}

}  // namespace tauline::detail
