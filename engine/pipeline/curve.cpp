#include "pipeline/curve.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "estimators/numeric.hpp"

namespace tauline {
namespace {

constexpr std::size_t kGridPoints = 201;
constexpr std::size_t kGridPointsPerReported = 5;
constexpr double kStudent95 = 2.776;  // At four degrees of freedom.
static_assert(BaselineFit::kGroups == 5);

/// The column's value at which the factor has this one.
double untransformed(const Factor& factor, double value) {
  for (const auto& [log, power] : std::views::reverse(factor.transforms))
    value = log ? std::exp(value) : std::copysign(std::pow(std::abs(value), 1 / power), value);
  return detail::saturate(value);
}

/// The question's row once for each of the values, which take the place of its own in that input.
Batch with_values(const Batch& batch, Row row, std::size_t input, std::vector<double> values) {
  Batch copies{.lines = std::vector(values.size(), batch.lines[row]), .arrival = 0};
  for (const Batch::Column& column : batch.columns) {
    copies.columns.push_back(
        {.numbers = std::vector(values.size(), column.numbers.empty() ? 0 : column.numbers[row]),
         .texts = std::vector(values.size(), column.text(row)),
         .times = std::vector(values.size(), column.times.empty() ? 0 : column.times[row])});
  }
  copies.columns[input] = {.numbers = std::move(values)};
  return copies;
}

/// Where the values first reach the limit, between the points.
std::optional<double> first_crossing(std::span<const v1::CurvePoint> points, double limit,
                                     auto value_of) {
  const auto reached =
      std::ranges::find_if(points, [&](const auto& point) { return value_of(point) >= limit; });
  if (reached == points.end()) return std::nullopt;
  if (reached == points.begin()) return reached->x();
  const double before = value_of(reached[-1]) / 2;
  return std::lerp(reached[-1].x(), reached->x(),
                   ((limit / 2) - before) / ((value_of(*reached) / 2) - before));
}

v1::Crossing crossing_of(std::span<const v1::CurvePoint> points, int level, double limit) {
  const auto crossing_by = [&](double (v1::PredictedQuantile::*part)() const) {
    return first_crossing(points, limit, [&](const v1::CurvePoint& point) {
      return (point.quantiles(level).*part)();
    });
  };
  v1::Crossing crossing;
  crossing.set_tau(points[0].quantiles(level).tau());
  if (const auto x = crossing_by(&v1::PredictedQuantile::value)) crossing.set_x(*x);
  if (!points[0].quantiles(level).has_lower()) return crossing;
  if (const auto x = crossing_by(&v1::PredictedQuantile::upper)) crossing.set_lower(*x);
  if (const auto x = crossing_by(&v1::PredictedQuantile::lower)) crossing.set_upper(*x);
  return crossing;
}

}  // namespace

Curves::Curves(const BatchContext& context, const Series& series, const PredictOptions& options)
    : context_(&context),
      series_(&series),
      options_(&options),
      fit_(series.baseline_fit(*context.plan, {})) {
  for (std::size_t group = 0; fit_ && group < BaselineFit::kGroups; ++group)
    replicates_.push_back(series.baseline_fit(*context.plan, {.without_group = group}));
  if (std::ranges::contains(replicates_, nullptr)) replicates_.clear();
}

std::vector<double> Curves::grid() const {
  const Plan& plan = *context_->plan;
  const std::size_t term = *term_of_column(plan, options_->curve);
  const Factor& factor = plan.factors[plan.terms[term][0]];
  const Interval range = fit_->range(context_->layout->terms[term].first_column);
  std::vector<double> values(range.lower == range.upper ? 1 : kGridPoints);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = untransformed(
        factor, std::lerp(range.lower, range.upper, static_cast<double>(i) / (kGridPoints - 1)));
  std::ranges::sort(values);
  return values;
}

v1::CurvePoint Curves::point_at(double value, std::span<const double> x) const {
  v1::CurvePoint point;
  point.set_x(value);
  point.set_extrapolated(fit_->extrapolates(x));
  const std::vector<double> levels = fit_->predict(x);
  std::vector<std::vector<double>> again(replicates_.size());
  std::ranges::transform(replicates_, again.begin(),
                         [x](const auto& fit) { return fit->predict(x); });
  for (std::size_t l = 0; l < levels.size(); ++l) {
    v1::PredictedQuantile& quantile = *point.add_quantiles();
    quantile.set_tau(context_->plan->model.taus[l]);
    quantile.set_value(levels[l]);
    if (again.empty()) continue;
    // About the estimate and not the replicates' mean, so that its own noise of training counts
    // too.
    double length = 0;
    for (const std::vector<double>& own : again)
      length = std::hypot(length, detail::saturate(own[l] - levels[l]));
    const double margin =
        detail::saturate(kStudent95 * std::sqrt(1 - (1.0 / BaselineFit::kGroups)) * length);
    quantile.set_lower(detail::saturate(levels[l] - margin));
    quantile.set_upper(detail::saturate(levels[l] + margin));
  }
  return point;
}

bool Curves::answer(const Questions& questions, Row row, v1::Prediction& out) const {
  const Plan& plan = *context_->plan;
  const std::size_t factor = plan.terms[*term_of_column(plan, options_->curve)][0];
  if (!fit_ || context_->layout->categories[factor]) return false;
  const std::size_t input = plan.factor_inputs[factor];
  const Batch batch = with_values(questions.batch(), row, input, grid());
  const Records records(plan, context_->layout->categories, batch);
  BatchContext context = *context_;
  context.records = &records;
  std::vector<v1::CurvePoint> points;
  for (const Row place : records.good) {
    if (const auto x = series_->next_predictors(context, place))
      points.push_back(point_at(batch.columns[input].numbers[place], *x));
  }
  if (points.empty()) return false;
  for (const v1::CurvePoint& point : points | std::views::stride(kGridPointsPerReported))
    *out.add_curve() = point;
  for (int level = 0; options_->limit && level < points[0].quantiles_size(); ++level)
    *out.add_crossings() = crossing_of(points, level, *options_->limit);
  return true;
}

}  // namespace tauline
