#include "series/warm_start.hpp"

#include <algorithm>
#include <vector>

#include "tauline/detail/random.hpp"

namespace tauline {

void warm_start(const Plan& plan, const Summary& summary, Forecaster& forecaster) {
  if (plan.has_predictors()) return forecaster.add(summary.sample().held().rows());
  // Without predictors no rows are kept, so they are drawn from the sketch.
  constexpr std::uint64_t kMostDraws = 4096;
  std::vector<double> taus(std::min(summary.count(), kMostDraws));
  detail::Random random;
  std::ranges::generate(taus, [&random] { return random.uniform(); });
  for (const Quantile& draw : summary.totals(plan)->sketch.quantiles(taus))
    forecaster.add({}, draw.value);
}

}  // namespace tauline
