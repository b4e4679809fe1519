#include "model/history.hpp"

#include <algorithm>
#include <cmath>

namespace tauline::model {

void History::add(const Lesson& lesson, std::int64_t arrival) {
  const Rows& rows = lesson.rows;
  if (lesson.forecasts.empty()) return;
  const std::size_t levels = lesson.forecasts.size() / rows.size();
  const std::size_t first = std::max<std::size_t>(rows.size() - std::min(rows.size(), kRecords),
                                                  std::isnan(lesson.forecasts[0]) ? 1 : 0);
  entries_.resize(std::min(kRecords, size() + rows.size() - first));
  columns_.resize(rows.predictors());
  for (std::vector<double>& column : columns_) column.resize(size());
  for (std::size_t i = first; i < rows.size(); ++i, next_ = (next_ + 1) % kRecords) {
    const auto forecasts = lesson.forecasts.subspan(i * levels, levels);
    const bool outside = lesson.sides[i] != Forecasts::Side::kInside;
    // A record of no weight leaves the forecaster without a forecast for the next one too.
    const auto known = [&](double forecast) {
      return std::isnan(forecast) ? rows.y()[i] : forecast;
    };
    entries_[next_] = {lesson.first_record + i,
                       lesson.times.empty() ? arrival : lesson.times[i],
                       rows.y()[i],
                       known(forecasts.front()),
                       known(forecasts[(levels - 1) / 2]),
                       known(forecasts.back()),
                       outside};
    for (std::size_t j = 0; j < columns_.size(); ++j) columns_[j][next_] = rows.x(i, j);
    (outside_ <<= 1)[0] = outside;
  }
}

}  // namespace tauline::model
