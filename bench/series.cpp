// All three estimators on ten predictors: as values fed in batches, which is how the engine's
// series hold them, and as the features of one accumulator_set.
#include <boost/accumulators/statistics/stats.hpp>

#include "simulated.hpp"
#include "tauline/accumulators.hpp"

namespace tauline::bench {
namespace {

namespace acc = boost::accumulators;
constexpr std::size_t kRows = 200'000;
constexpr std::size_t kPredictors = 10;
constexpr std::size_t kBatch = 512;

void series_of_values(benchmark::State& state) {
  const Simulated data(kRows, kPredictors);
  const Rows rows = data.rows();
  measure(state, kRows, [&] {
    QuantileSketch sketch;
    QuantileRegressor regressor(kPredictors);
    LeastSquares least_squares(kPredictors);
    for (std::size_t first = 0; first < kRows; first += kBatch) {
      const Rows batch = rows.slice(first, std::min(kBatch, kRows - first));
      sketch.add(batch.y());
      regressor.add(batch);
      least_squares.add(batch);
    }
    return regressor.scores()[0].loss();
  });
}

void series_of_features(benchmark::State& state) {
  const Simulated data(kRows, kPredictors);
  measure(state, kRows, [&] {
    acc::accumulator_set<
        double, acc::stats<tag::quantile_sketch, tag::quantile_regressor, tag::least_squares>>
        set(predictors = kPredictors);
    for (std::size_t i = 0; i < kRows; ++i) set(data.y[i], acc::covariate1 = data.x(i));
    return extract::quantile_regressor(set).scores()[0].loss();
  });
}

void forecaster(benchmark::State& state) {
  const Simulated data(kRows, argument(state, 0));
  std::vector<double> levels(argument(state, 1));
  for (std::size_t l = 0; l < levels.size(); ++l) {
    levels[l] = static_cast<double>(l + 1) / static_cast<double>(levels.size() + 1);
  }
  measure(state, kRows, [&] {
    Forecaster estimator(data.predictors, levels);
    estimator.add(data.rows());
    return estimator.forecast(data.x(0));
  });
}

BENCHMARK(series_of_values);
BENCHMARK(series_of_features);
BENCHMARK(forecaster)->Args({1, 3})->Args({10, 3})->Args({10, 9})->Args({100, 3});

}  // namespace
}  // namespace tauline::bench
