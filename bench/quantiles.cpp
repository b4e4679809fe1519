// Each run builds a sketch from nothing and asks it for five levels.
#include <array>
#include <boost/accumulators/statistics/extended_p_square.hpp>
#include <boost/accumulators/statistics/stats.hpp>
#include <memory>

#include "simulated.hpp"
#include "tauline/accumulators.hpp"

#ifdef TAULINE_HAVE_HDR
#include <hdr/hdr_histogram.h>
#endif

namespace tauline::bench {
namespace {

namespace acc = boost::accumulators;
constexpr std::array kLevels = {0.1, 0.5, 0.9, 0.99, 0.999};

/// Latencies in microseconds: lognormal about 20 ms.
std::vector<double> latencies(const benchmark::State& state) {
  std::mt19937_64 random(1);
  std::lognormal_distribution latency(10.0, 1.0);
  std::vector<double> values(argument(state, 0));
  for (double& value : values) value = latency(random);
  return values;
}

void sketch_batch(benchmark::State& state) {
  const std::vector<double> values = latencies(state);
  measure(state, values.size(), [&] {
    QuantileSketch sketch;
    sketch.add(values);
    return sketch.quantiles(kLevels);
  });
}

void sketch_single(benchmark::State& state) {
  const std::vector<double> values = latencies(state);
  measure(state, values.size(), [&] {
    QuantileSketch sketch;
    for (const double value : values) sketch.add(value);
    return sketch.quantiles(kLevels);
  });
}

void sketch_feature(benchmark::State& state) {
  const std::vector<double> values = latencies(state);
  measure(state, values.size(), [&] {
    acc::accumulator_set<double, acc::stats<tag::quantile_sketch>> set;
    for (const double value : values) set(value);
    return extract::quantile_sketch(set).quantiles(kLevels);
  });
}

void boost_p_square(benchmark::State& state) {
  const std::vector<double> values = latencies(state);
  measure(state, values.size(), [&] {
    acc::accumulator_set<double, acc::stats<acc::tag::extended_p_square>> set(
        acc::extended_p_square_probabilities = kLevels);
    for (const double value : values) set(value);
    return acc::extended_p_square(set)[0];
  });
}

void sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(10'000)->Arg(100'000)->Arg(1'000'000)->Arg(10'000'000);
}

BENCHMARK(sketch_batch)->Apply(sizes);
BENCHMARK(sketch_single)->Apply(sizes);
BENCHMARK(sketch_feature)->Apply(sizes);
BENCHMARK(boost_p_square)->Apply(sizes);

#ifdef TAULINE_HAVE_HDR
void hdr_histogram_c(benchmark::State& state) {
  const std::vector<double> values = latencies(state);
  measure(state, values.size(), [&] {
    hdr_histogram* made = nullptr;
    hdr_init(1, 3'600'000'000, 3, &made);
    const std::unique_ptr<hdr_histogram, decltype(&hdr_close)> histogram(made, hdr_close);
    for (const double value : values) hdr_record_value(made, static_cast<std::int64_t>(value));
    std::int64_t sum = 0;
    for (const double tau : kLevels) sum += hdr_value_at_percentile(made, 100 * tau);
    return sum;
  });
}
BENCHMARK(hdr_histogram_c)->Apply(sizes);
#endif

}  // namespace
}  // namespace tauline::bench
