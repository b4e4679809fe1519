#include "tauline/forecaster.hpp"

#include <cmath>
#include <stdexcept>

#include "estimators/learning.hpp"
#include "estimators/numeric.hpp"
#include "estimators/robust_spread.hpp"
#include "tauline/levels.hpp"

namespace tauline {
namespace {

constexpr std::size_t kWarmUp = 16;

}  // namespace

Forecaster::Forecaster(std::size_t predictors, std::vector<double> taus)
    : predictors_(predictors), taus_(checked_levels(std::move(taus))) {}

void Forecaster::forecast_cold(std::span<double> levels) const {
  std::vector<double> sorted = first_y_;
  std::ranges::sort(sorted);
  for (std::size_t l = 0; l < taus_.size(); ++l) {
    const double rank =
        std::ceil(detail::target_weight(taus_[l], static_cast<double>(sorted.size())));
    levels[l] = sorted.empty() ? std::numeric_limits<double>::quiet_NaN()
                               : sorted[static_cast<std::size_t>(rank) - 1];
  }
}

std::vector<double> Forecaster::forecast(std::span<const double> x) const {
  const double unused = 0;
  const Rows row = Rows::by_row(x, {&unused, 1});
  row.require_predictors(predictors_);
  std::vector<double> levels(warm() || !first_y_.empty() ? taus_.size() : 0);
  if (warm()) {
    detail::forecast(learners_, row, levels.data());
  } else if (!levels.empty()) {
    forecast_cold(levels);
  }
  return levels;
}

void Forecaster::add_cold(const Rows& rows, std::size_t row) {
  if (rows.weight(row) == 0) return;
  if (first_y_.size() > 1) first_x_.reserve(kWarmUp * predictors_);
  for (std::size_t j = 0; j < predictors_; ++j) first_x_.push_back(rows.x(row, j));
  first_y_.push_back(rows.y()[row]);
  if (first_y_.size() == kWarmUp) start();
}

void Forecaster::drop_oldest() {
  first_x_.erase(first_x_.begin(), first_x_.begin() + static_cast<std::ptrdiff_t>(predictors_));
  first_y_.erase(first_y_.begin());
}

void Forecaster::start() {
  const detail::RobustSpread y = detail::robust_spread(first_y_);
  if (y.spread == 0) return drop_oldest();  // A constant has no unit; keep waiting.
  learners_.origin = y.median;
  learners_.unit = detail::clamp(y.spread, 1e-300, 1e300);
  learners_.preconditioner.start(first_x_, kWarmUp);
  detail::start_learning(learners_, taus_,
                         Rows(first_x_.data(), predictors_, predictors_, 1, first_y_));
  if (detail::is_lost(learners_)) {
    learners_ = {};
    return drop_oldest();
  }
  first_x_ = std::vector<double>();
  first_y_ = std::vector<double>();
}

void Forecaster::add(const Rows& rows, std::span<double> forecasts, std::span<double> importances) {
  rows.require_predictors(predictors_);
  thread_local std::vector<double> unwanted;
  const std::size_t levels = taus_.size();
  if (forecasts.empty() || importances.empty()) unwanted.resize(rows.size() * (levels + 1));
  if (forecasts.empty()) forecasts = std::span(unwanted).first(rows.size() * levels);
  if (importances.empty()) importances = std::span(unwanted).last(rows.size());
  if (forecasts.size() != rows.size() * levels || importances.size() != rows.size()) {
    throw std::invalid_argument("the room for forecasts or importances does not fit the records");
  }
  for (std::size_t i = 0; i < rows.size();) {
    if (warm()) {
      i += detail::learn(learners_, rows.slice(i, rows.size() - i), &forecasts[i * levels],
                         &importances[i]);
      if (!detail::is_lost(learners_)) continue;
      learners_ = {};
      add_cold(rows, i - 1);
    } else {
      forecast_cold(forecasts.subspan(i * levels, levels));
      importances[i] = 1;
      add_cold(rows, i++);
    }
  }
}

void Forecaster::widen() {
  for (std::size_t i = first_y_.size(); i > 0; --i) {
    first_x_.insert(first_x_.begin() + static_cast<std::ptrdiff_t>(i * predictors_), 0);
  }
  if (warm()) detail::widen(learners_);
  ++predictors_;
}

}  // namespace tauline
