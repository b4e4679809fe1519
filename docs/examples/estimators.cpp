// The estimators as values, as Boost.Accumulators features, and inside the engine.
#include <boost/accumulators/statistics/stats.hpp>
#include <boost/accumulators/statistics/variance.hpp>
#include <iostream>
#include <random>

#include "tauline/accumulators.hpp"
#include "tauline/baseline.hpp"
#include "tauline/engine.hpp"
#include "tauline/v1/ingest.pb.h"
#include "tauline/v1/snapshot.pb.h"

namespace acc = boost::accumulators;

int main() {
  // Simulated requests: latency grows with load, and so does its spread.
  std::mt19937 random(1);
  std::vector<double> loads;
  std::vector<double> latencies;
  for (int i = 0; i < 10'000; ++i) {
    loads.push_back(std::uniform_real_distribution()(random));
    latencies.push_back((10 + (30 * loads.back())) * std::lognormal_distribution(0.0, 0.3)(random));
  }

  tauline::QuantileSketch sketch;
  sketch.add(latencies);
  std::cout << "p99: " << sketch.quantile(0.99)->value << '\n';

  tauline::QuantileRegressor regressor(1, {0.5, 0.99});
  regressor.add(tauline::Rows::by_column(loads, latencies));
  std::cout << "p99 at load 0.8: " << regressor.forecast(std::array{0.8})[1] << '\n'
            << "slope of the median: " << regressor.fit()[0].coefficients[1] << '\n';

  tauline::Baseline baseline(1, {0.5, 0.99});
  baseline.add(tauline::Rows::by_column(loads, latencies));
  std::cout << "normal p99 at load 0.8: " << baseline.fit()->predict(std::array{0.8})[1] << '\n';

  acc::accumulator_set<double, acc::stats<acc::tag::variance, tauline::tag::least_squares>> set(
      tauline::predictors = 1);
  for (std::size_t i = 0; i < loads.size(); ++i)
    set(latencies[i], acc::covariate1 = std::array{loads[i]});
  std::cout << "slope of the mean: " << tauline::extract::least_squares(set).fit()->coefficients[1]
            << ", variance: " << acc::variance(set) << '\n';

  tauline::v1::RecordBatch records;
  for (const auto& [name, values] : {std::pair("ms", &latencies), std::pair("load", &loads)}) {
    tauline::v1::Column& column = *records.add_columns();
    column.set_name(name);
    column.mutable_numbers()->Add(values->begin(), values->end());
  }
  tauline::Engine engine({.y = "ms", .x = {"load", "load^2"}});
  engine.add(records);
  std::cout << "records: " << engine.snapshot().series(0).count() << '\n';
}
