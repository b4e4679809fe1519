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

std::size_t first_variation(const ForecasterState& state, const Rows& rows) {
  std::size_t first = rows.size();
  for (const auto& [column, usual, variations] : state.preconditioner.near_constant) {
    std::size_t row = 0;
    while (row < first && rows.x(row, column) == usual) ++row;
    first = row;
  }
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
  if (changed) refresh(state);
}

void widen(ForecasterState& state) {
  const std::size_t before = state.preconditioner.size();
  for (std::size_t e = state.ensembles.size(); e > 0; --e) {
    state.slopes.emplace(state.slopes.begin() + static_cast<std::ptrdiff_t>(e * before));
  }
  state.preconditioner.widen();
  refresh(state);
}

}  // namespace tauline::detail
