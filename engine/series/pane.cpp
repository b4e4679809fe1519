#include "series/pane.hpp"

#include <cmath>

namespace tauline {
namespace {

// Weights grow by up to this many doublings before they are scaled back.
constexpr double kMostDoublings = 16;

}  // namespace

double half_life_of(const Plan& plan) {
  return plan.model.half_life_records + static_cast<double>(plan.model.half_life.count());
}

std::int64_t tick_of(const Plan& plan, const Run& run, std::size_t row) {
  return plan.model.half_life.count() > 0 ? run.times[row]
                                          : static_cast<std::int64_t>(run.first_record + row);
}

Pane merged(const Plan& plan, std::span<const Pane> panes) {
  Pane whole;
  for (const Pane& pane : panes) whole.merge(plan, pane);
  whole.age_to(plan, whole.newest);
  return whole;
}

void Pane::add(const Plan& plan, const Run& run) {
  if (!plan.forgets()) return summary.edit().add(plan, run);
  if (summary->count() == 0) landmark = newest = tick_of(plan, run, 0);
  const double half_life = half_life_of(plan);
  std::vector<double> weights;
  weights.reserve(run.rows.size());
  for (std::size_t first = 0; first < run.rows.size(); first += weights.size()) {
    weights.clear();
    for (std::size_t i = first; i < run.rows.size(); ++i) {
      const std::int64_t tick = tick_of(plan, run, i);
      if (static_cast<double>(tick - landmark) / half_life > kMostDoublings) {
        if (i > first) break;
        age_to(plan, tick);
      }
      const double weight =
          run.rows.weight(i) * std::exp2(static_cast<double>(tick - landmark) / half_life);
      weights.push_back(weight < kMinWeight ? 0 : weight);
      newest = std::max(newest, tick);
    }
    Run part = run.slice(first, weights.size());
    part.rows = part.rows.with_weights(weights);
    summary.edit().add(plan, part);
  }
}

void Pane::age_to(const Plan& plan, std::int64_t tick) {
  if (!plan.forgets() || tick <= landmark) return;
  summary.edit().decay(plan, std::exp2(static_cast<double>(landmark - tick) / half_life_of(plan)));
  landmark = tick;
}

void Pane::merge(const Plan& plan, Pane other) {
  if (summary->count() == 0) {
    other.index = index;
    *this = std::move(other);
    return;
  }
  if (other.summary->count() == 0) return;
  age_to(plan, other.landmark);
  other.age_to(plan, landmark);
  newest = std::max(newest, other.newest);
  summary.edit().merge(plan, *other.summary);
}

}  // namespace tauline
