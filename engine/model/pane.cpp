#include "model/pane.hpp"

#include <cmath>

namespace tauline::model {
namespace {

// Weights grow by up to this many doublings before they are scaled back.
constexpr double kMostDoublings = 16;

}  // namespace

double half_life_of(const Plan& plan) {
  return plan.model.half_life_records + static_cast<double>(plan.model.half_life.count());
}

std::int64_t tick_of(const Plan& plan, const Lesson& lesson, std::size_t row) {
  return plan.model.half_life.count() > 0 ? lesson.times[row]
                                          : static_cast<std::int64_t>(lesson.first_record + row);
}

Pane merged(const Plan& plan, std::span<const Pane> panes) {
  Pane whole;
  for (const Pane& pane : panes) whole.merge(plan, pane);
  whole.age_to(plan, whole.newest);
  return whole;
}

void Pane::add(const Plan& plan, const Lesson& lesson) {
  if (!plan.forgets()) return summary.edit().add(plan, lesson);
  if (summary->count() == 0) landmark = newest = tick_of(plan, lesson, 0);
  const double half_life = half_life_of(plan);
  thread_local std::vector<double> weights;
  for (std::size_t first = 0; first < lesson.rows.size(); first += weights.size()) {
    weights.clear();
    for (std::size_t i = first; i < lesson.rows.size(); ++i) {
      const std::int64_t tick = tick_of(plan, lesson, i);
      if (static_cast<double>(tick - landmark) / half_life > kMostDoublings) {
        if (i > first) break;
        age_to(plan, tick);
      }
      const double weight =
          lesson.rows.weight(i) * std::exp2(static_cast<double>(tick - landmark) / half_life);
      weights.push_back(weight < kMinWeight ? 0 : weight);
      newest = std::max(newest, tick);
    }
    Lesson part = lesson.slice(first, weights.size());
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

}  // namespace tauline::model
