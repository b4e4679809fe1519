#include "estimators/forecaster/indicators.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "estimators/forecaster/hyperparameters.hpp"
#include "estimators/forecaster/kernel.hpp"
#include "estimators/numeric.hpp"

namespace tauline::detail {
namespace {

/// Interpolates between the values, which are sorted.
double interpolated_quantile(const std::vector<double>& values, double tau) {
  const auto last = static_cast<double>(values.size() - 1);
  const double place = clamp((tau * (last + 2)) - 1, 0, last);
  const double below = values[static_cast<std::size_t>(place)];
  return std::lerp(below, values[static_cast<std::size_t>(std::ceil(place))],
                   place - std::floor(place));
}

/// Of two middle values the one nearer zero, so that one corrupt y of two does nothing.
double cautious_median(const std::vector<double>& sorted) {
  return clamp(0, sorted[(sorted.size() - 1) / 2], sorted[sorted.size() / 2]);
}

/// Makes the indicator move learner `k` of ensemble `e` by `effect`, and changes nothing else.
void set_effect(ForecasterState& state, const Indicator& indicator, std::size_t e, std::size_t k,
                double effect) {
  const Preconditioner& units = state.preconditioner;
  const auto centred = [&](double x) {
    return saturate(x - units.centre[indicator.column]) * units.inverse_unit[indicator.column];
  };
  const double slope = effect / (centred(indicator.on) - centred(indicator.off));
  double& current = state.slopes[(e * units.size()) + indicator.column][k];
  const double shift = (slope - current) * centred(indicator.off);
  if (!(std::abs(slope) + std::abs(shift) < hyperparameters::kMaxMagnitude)) return;
  state.ensembles[e].intercept[k] -= shift;
  current = slope;
}

/// `blends` are the ensembles' for a record in which the indicator is off.
void set_effects(ForecasterState& state, const Indicator& indicator,
                 const std::vector<double>& blends) {
  const double median = cautious_median(indicator.effects);
  std::vector<double> distances = indicator.effects;
  for (double& distance : distances) distance = std::abs(distance - median);
  std::ranges::sort(distances);
  const double limit = hyperparameters::kInnovationClip * distances[(distances.size() - 1) / 2];
  for (std::size_t e = 0; e < state.ensembles.size(); ++e) {
    const double own = interpolated_quantile(indicator.effects, state.ensembles[e].tau) - median;
    const double usual = blends[e] - blends[0];
    // A few records understate the spread, so the level is never nearer the centre than usual.
    const double widening =
        e > 0 && std::abs(clip(own, limit)) > std::abs(usual) ? clip(own, limit) - usual : 0;
    for (std::size_t k = 0; k < kLearners; ++k) {
      const bool from_centre = e > 0 && hyperparameters::kLevelLearners[k].from_centre;
      set_effect(state, indicator, e, k, from_centre ? widening : median + widening);
    }
  }
}

/// Returns false once the indicator is left to the learners.
bool fit_indicator(ForecasterState& state, Indicator& indicator, const Rows& record) {
  const double value = record.x(0, indicator.column);
  if (value == indicator.off) return true;
  if (value != indicator.on) return false;
  std::vector<double> x(record.predictors());
  for (std::size_t j = 0; j < x.size(); ++j) x[j] = record.x(0, j);
  x[indicator.column] = indicator.off;
  const std::vector<double> blends =
      blends_of(state, {x.data(), x.size(), x.size(), 1, record.y()});
  const double y = saturate(record.y()[0] - state.origin) / state.unit;
  const double effect = clip(y - blends[0], hyperparameters::kMaxMagnitude);
  std::vector<double>& effects = indicator.effects;
  if (std::isnan(effect)) return false;
  effects.insert(std::ranges::upper_bound(effects, effect), effect);
  if (effects.size() < 2) return true;
  if (std::abs(cautious_median(effects)) <
      hyperparameters::kFarFromCentre * state.ensembles[0].scale) {
    return effects.size() < hyperparameters::kRecordsOfSmallEffect;
  }
  set_effects(state, indicator, blends);
  return effects.size() < hyperparameters::kRecordsOfIndicator;
}

}  // namespace

void find_indicators(ForecasterState& state, const Rows& record) {
  for (const auto& [column, usual, variations] : state.preconditioner.near_constant) {
    const double value = record.x(0, column);
    if (value == usual || std::ranges::contains(state.indicators, column, &Indicator::column))
      continue;
    state.indicators.push_back({column, usual, value, {}});
  }
}

void fit_indicators(ForecasterState& state, const Rows& record) {
  for (auto each = state.indicators.begin(); each != state.indicators.end();) {
    each = fit_indicator(state, *each, record) ? each + 1 : state.indicators.erase(each);
  }
}

}  // namespace tauline::detail
