#include "series/history.hpp"

#include <algorithm>
#include <cmath>

namespace tauline {

void History::add(const Run& run, std::int64_t arrival) {
  const Rows& rows = run.rows;
  if (run.forecasts.empty()) return;
  const std::size_t levels = run.forecasts.size() / rows.size();
  const std::size_t first = std::max<std::size_t>(rows.size() - std::min(rows.size(), kRecords),
                                                  std::isnan(run.forecasts[0]) ? 1 : 0);
  entries_.resize(std::min(kRecords, size() + rows.size() - first));
  columns_.resize(rows.predictors());
  for (std::vector<double>& column : columns_) column.resize(size());
  for (std::size_t i = first; i < rows.size(); ++i, next_ = (next_ + 1) % kRecords) {
    const auto forecasts = run.forecasts.subspan(i * levels, levels);
    const bool outside = run.sides[i] != Forecasts::Side::kInside;
    // A record of no weight leaves the forecaster without a forecast for the next one too.
    const auto known = [&](double forecast) {
      return std::isnan(forecast) ? rows.y()[i] : forecast;
    };
    entries_[next_] = {run.first_record + i,
                       run.times.empty() ? arrival : run.times[i],
                       rows.y()[i],
                       known(forecasts.front()),
                       known(forecasts[(levels - 1) / 2]),
                       known(forecasts.back()),
                       outside};
    for (std::size_t j = 0; j < columns_.size(); ++j) columns_[j][next_] = rows.x(i, j);
    (outside_ <<= 1)[0] = outside;
  }
}

}  // namespace tauline
