#include "tauline/quantile_fit.hpp"

#include <cstdlib>
#include <fstream>
#include <string>

#include "simulated.hpp"

namespace tauline::bench {
namespace {

/// Lets bench/run give quantreg the very same numbers: y, then each predictor.
void export_if_asked(const Simulated& data) {
  const char* const folder = std::getenv("TAULINE_BENCH_EXPORT");
  if (folder == nullptr) return;
  std::ofstream file(std::string(folder) + "/" + std::to_string(data.y.size()) + "x" +
                     std::to_string(data.predictors));
  for (const std::vector<double>* values : {&data.y, &data.by_column}) {
    file.write(reinterpret_cast<const char*>(values->data()),
               static_cast<std::streamsize>(values->size() * sizeof(double)));
  }
}

void exact_fit(benchmark::State& state) {
  const Simulated data(argument(state, 0), argument(state, 1));
  export_if_asked(data);
  measure(state, data.y.size(), [&] {
    return state.counters["objective"] = fit_quantiles(data.rows(), {0.9})[0].objective;
  });
}

BENCHMARK(exact_fit)
    ->Args({1000, 10})
    ->Args({10'000, 10})
    ->Args({100'000, 50})
    ->Args({1'000'000, 10})
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tauline::bench
