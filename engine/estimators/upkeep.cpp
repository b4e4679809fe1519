#include <cmath>
#include <numeric>

#include "estimators/learning.hpp"
#include "estimators/numeric.hpp"
#include "estimators/recipe.hpp"

namespace tauline::detail {
namespace {

// Past this age rates stay as they are, so that even the steadiest learner follows slow drift.
constexpr double kOldest = 1 << 18;

void set_pace(Learners& learners) {
  const double age = std::min(static_cast<double>(learners.age + 4), kOldest);
  const auto columns = static_cast<double>(learners.preconditioner.size() + 1);
  learners.pace = {.slopes = std::pow(3 + (age / columns), -0.7),
                   .intercepts = std::pow(5 + (age / 2), -0.7),
                   .scales = std::max(0.01, 1 / (age + 4)),
                   .signals = std::max(0.002, 1 / age),
                   .debt = 0.001 + (0.12 / (1 + (age / 200)))};
  learners.next_refresh = learners.age + std::clamp<std::uint64_t>(learners.age / 4, 16, 2048);
}

}  // namespace

void start_learning(Learners& learners, std::span<const double> taus, const Rows& first) {
  learners.ensembles.resize(taus.size() + 1);
  learners.slopes.resize(learners.ensembles.size() * learners.preconditioner.size());
  for (std::size_t e = 0; e < learners.ensembles.size(); ++e) {
    Ensemble& ensemble = learners.ensembles[e];
    const double tau = e == 0 ? 0.5 : clamp(taus[e - 1], 1e-9, 1 - 1e-9);
    ensemble.tau = tau;
    ensemble.rarity = 1 / std::sqrt(4 * tau * (1 - tau));
    ensemble.intercept.lane.fill(0.7 * std::log(tau / (1 - tau)));
    ensemble.scales.lane.fill(1);
    ensemble.shares.lane.fill(1.0 / kLearners);
  }
  const auto middle =
      std::ranges::min_element(taus, {}, [](double tau) { return std::abs(tau - 0.5); });
  learners.middle = static_cast<std::uint64_t>(middle - taus.begin());
  learners.past.repeated_y = learners.origin;
  learners.reach = recipe::kFarReach;
  learners.signal_squares.lane.fill(1);
  set_pace(learners);
  std::vector<double> forecasts(first.size() * taus.size());
  std::vector<double> importances(first.size());
  learn(learners, first, Remainder::kLearn, forecasts.data(), importances.data());
  learners.mean_weight = 0;  // The first records were learned without their weights.
}

void refresh(Learners& learners) {
  const std::vector<double> move = learners.preconditioner.refresh();
  const PerLearner* slopes = learners.slopes.data();
  for (Ensemble& ensemble : learners.ensembles) {
    for (const double distance : move) {
      for (std::size_t k = 0; k < kLearners; ++k) {
        ensemble.intercept.lane[k] += slopes->lane[k] * distance;
      }
      ++slopes;
    }
  }
  set_pace(learners);
}

std::size_t first_sighting(const Learners& learners, const Rows& rows) {
  std::size_t first = rows.size();
  for (const auto& [column, usual, sightings] : learners.preconditioner.unsettled) {
    std::size_t row = 0;
    while (row < first && rows.x(row, column) == usual) ++row;
    first = row;
  }
  return first;
}

void settle_units(Learners& learners, const Rows& rows, std::size_t row) {
  Preconditioner& preconditioner = learners.preconditioner;
  bool changed = false;
  for (std::size_t i = preconditioner.unsettled.size(); i-- > 0;) {
    const auto [column, usual, sightings] = preconditioner.unsettled[i];
    const double value = rows.x(row, column);
    if (value == usual || !preconditioner.sight(column, value)) continue;
    for (std::size_t e = 0; e < learners.ensembles.size(); ++e) {
      learners.slopes[(e * preconditioner.size()) + column] = {};
    }
    changed = true;
  }
  if (changed) refresh(learners);
}

void widen(Learners& learners) {
  const std::size_t before = learners.preconditioner.size();
  for (std::size_t e = learners.ensembles.size(); e > 0; --e) {
    learners.slopes.emplace(learners.slopes.begin() + static_cast<std::ptrdiff_t>(e * before));
  }
  learners.preconditioner.widen();
  refresh(learners);
}

}  // namespace tauline::detail
