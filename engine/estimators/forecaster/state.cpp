#include "estimators/forecaster/state.hpp"

#include "estimators/numeric.hpp"

namespace tauline::detail {
namespace {

void set_rates(ForecasterState& state) {
  const double age = std::min(static_cast<double>(state.age + 4), hyperparameters::kMaxDecayAge);
  const auto columns = static_cast<double>(state.preconditioner.size() + 1);
  state.rates = {.slopes = std::pow(3 + (age / columns), -0.7),
                 .intercepts = std::pow(5 + (age / 2), -0.7),
                 .scales = std::max(0.01, 1 / (age + 4)),
                 .feature_squares = std::max(0.002, 1 / age),
                 .calibration = 0.001 + (0.12 / (1 + (age / 200)))};
  state.next_refresh = state.age + std::clamp<std::uint64_t>(state.age / 4, 16, 2048);
}

}  // namespace

void initialise(ForecasterState& state, std::span<const double> taus) {
  state.ensembles.resize(taus.size() + 1);
  state.slopes.resize(state.ensembles.size() * state.preconditioner.size());
  for (std::size_t e = 0; e < state.ensembles.size(); ++e) {
    Ensemble& ensemble = state.ensembles[e];
    const double tau = e == 0 ? 0.5 : clamp(taus[e - 1], 1e-9, 1 - 1e-9);
    ensemble.tau = tau;
    ensemble.tail_factor = 1 / std::sqrt(4 * tau * (1 - tau));
    // The logistic quantile is close to the normal one.
    ensemble.intercept.lanes.fill(0.7 * std::log(tau / (1 - tau)));
    ensemble.scales.lanes.fill(1);
    std::fill_n(ensemble.blend_weights.lanes.begin(), kLearners, 1.0 / kLearners);
  }
  const auto middle =
      std::ranges::min_element(taus, {}, [](double tau) { return std::abs(tau - 0.5); });
  state.middle_level = static_cast<std::uint64_t>(middle - taus.begin());
  state.history.tied_y = state.origin;
  state.extrapolation_limit = hyperparameters::kExtrapolationLimit;
  state.feature_squares.lanes.fill(1);
  set_rates(state);
}

void refresh(ForecasterState& state) {
  const std::vector<double> move = state.preconditioner.refresh();
  // The intercepts absorb the move of the centre, so that no prediction changes.
  const PerLearner* slopes = state.slopes.data();
  for (Ensemble& ensemble : state.ensembles) {
    for (const double distance : move) {
      for (std::size_t k = 0; k < padded(kLearners); ++k) {
        ensemble.intercept[k] += (*slopes)[k] * distance;
      }
      ++slopes;
    }
  }
  set_rates(state);
}

void note_outlier(ForecasterState& state, std::uint64_t age) {
  // Until the slopes are learned, outliers say nothing about y.
  if (age < 32 * (state.preconditioner.size() + 1)) return;
  const double evidence = age <= state.last_outlier + hyperparameters::kClusterGap ? 1 : -0.5;
  state.clustering = clamp(state.clustering + evidence, 0, 4 * hyperparameters::kClustered);
  state.last_outlier = age;
}

void note_burst(ForecasterState& state) {
  if (state.before_burst.empty() && state.age >= state.next_burst) {
    state.calm_tiles = 0;
    ForecasterState copy = state;
    copy.history.outlier_run = 0;
    state.before_burst.push_back(std::move(copy));
  }
  state.next_burst = state.age + hyperparameters::kRecordsBetweenBursts;
}

void undo_burst(ForecasterState& state) {
  ForecasterState before = std::move(state.before_burst.front());
  before.bounds = state.bounds;
  before.clustering = state.clustering;
  before.next_burst = before.age + hyperparameters::kRecordsBetweenBursts;
  // The caller has split its records by these, so they must not gain a predictor.
  before.preconditioner.near_constant = std::move(state.preconditioner.near_constant);
  before.indicators = std::move(state.indicators);
  state = std::move(before);
}

void restart(ForecasterState& state) {
  state = {.clustering = state.clustering, .bounds = state.bounds};
}

std::size_t first_variation(const ForecasterState& state, const Rows& rows) {
  std::size_t first = rows.size();
  const auto scan = [&](std::size_t column, double usual) {
    std::size_t row = 0;
    while (row < first && rows.x(row, column) == usual) ++row;
    first = row;
  };
  for (const auto& each : state.preconditioner.near_constant) scan(each.column, each.usual);
  for (const Indicator& each : state.indicators) scan(each.column, each.off);
  return first;
}

void update_units(ForecasterState& state, const Rows& rows, std::size_t row) {
  Preconditioner& preconditioner = state.preconditioner;
  bool changed = false;
  for (std::size_t i = preconditioner.near_constant.size(); i-- > 0;) {
    const auto [column, usual, variations] = preconditioner.near_constant[i];
    const double value = rows.x(row, column);
    if (value == usual || !preconditioner.observe(column, value)) continue;
    for (std::size_t e = 0; e < state.ensembles.size(); ++e) {
      state.slopes[(e * preconditioner.size()) + column] = {};
    }
    changed = true;
  }
  if (!changed) return;
  state.before_burst = std::vector<ForecasterState>();
  refresh(state);
}

void widen(ForecasterState& state) {
  const std::size_t before = state.preconditioner.size();
  for (std::size_t e = state.ensembles.size(); e > 0; --e) {
    state.slopes.emplace(state.slopes.begin() + static_cast<std::ptrdiff_t>(e * before));
  }
  state.preconditioner.widen();
  state.before_burst = std::vector<ForecasterState>();
  refresh(state);
}

}  // namespace tauline::detail
