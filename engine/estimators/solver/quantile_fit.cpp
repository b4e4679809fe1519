#include "tauline/quantile_fit.hpp"

#include <cmath>
#include <numeric>

#include "estimators/solver/descent.hpp"
#include "estimators/solver/fit_sample.hpp"
#include "estimators/solver/standard_form.hpp"
#include "estimators/solver/uncertainty.hpp"
#include "tauline/levels.hpp"

namespace tauline {
namespace detail {
namespace {

// Past this, passes over every row cost more than an interior point on a subsample.
constexpr std::size_t kMaxRowsForDescent = 50'000;

/// With only an intercept a whole interval may be optimal; its lower end is the sample quantile.
Solution lowest_optimum(const Problem& problem, std::span<const double> y, double tau) {
  std::vector<std::size_t> order(problem.rows);
  std::ranges::iota(order, 0UZ);
  double wanted = target_weight(tau, std::reduce(problem.weight.begin(), problem.weight.end()));
  std::span<std::size_t> rest = order;
  while (rest.size() > 1) {
    const auto lower = rest.first(rest.size() / 2);
    std::ranges::nth_element(rest, lower.end(), {}, [y](std::size_t row) { return y[row]; });
    double weight = 0;
    for (const std::size_t row : lower) weight += problem.weight[row];
    rest = weight >= wanted ? lower : rest.subspan(lower.size());
    if (weight < wanted) wanted -= weight;
  }
  Matrix inverse(1);
  inverse[0, 0] = 1 / problem.z[rest[0]];
  return {{inverse[0, 0] * problem.y[rest[0]]}, {rest[0]}, inverse, true};
}

void add_uncertainty(QuantileFit& fit, const StandardForm& form, const Uncertainty& uncertainty) {
  fit.standard_errors = form.standard_errors(uncertainty.covariance);
  if (!uncertainty.supports_intervals) return;
  for (std::size_t j = 0; j < fit.coefficients.size(); ++j) {
    const double half_width = saturate(kNormal95 * fit.standard_errors[j]);
    fit.intervals.push_back(
        {saturate(fit.coefficients[j] - half_width), saturate(fit.coefficients[j] + half_width)});
  }
}

/// Every row must have some weight.
std::vector<QuantileFit> fit_rows(const Rows& rows, std::span<const double> taus,
                                  RegressionOptions options, std::span<const double> own_weights,
                                  bool with_objective) {
  const StandardForm form(rows, options);
  const Problem& problem = form.problem();
  std::optional<Descent> descent;
  if (!problem.penalised() && problem.columns > 0 && problem.rows <= kMaxRowsForDescent)
    descent.emplace(problem);
  std::vector<QuantileFit> fits;
  for (const double tau : taus) {
    Solution solution{{}, {}, {}, problem.columns == 0};
    if (options.intercept && problem.columns == 1) {
      solution = lowest_optimum(problem, rows.y(), tau);
    } else if (descent) {
      solution = walk_to_vertex(problem, tau, descent->start_for(tau), &form.lengths());
    }
    if (!solution.converged) solution = solve(problem, form.lengths(), tau);
    QuantileFit& fit = fits.emplace_back();
    fit.tau = tau;
    fit.coefficients = form.coefficients(solution);
    fit.identified = form.identified();
    if (with_objective) fit.objective = form.objective(fit.coefficients, tau);
    fit.converged = solution.converged;
    if (problem.columns == 0) continue;
    if (const auto uncertainty = estimate_uncertainty(problem, solution, tau, own_weights)) {
      add_uncertainty(fit, form, *uncertainty);
    }
  }
  return fits;
}

}  // namespace

std::vector<QuantileFit> fit_sample(const Rows& rows, std::span<const double> taus,
                                    RegressionOptions options, std::span<const double> own_weights,
                                    bool with_objective) {
  const auto left_out = static_cast<std::size_t>(std::ranges::count(rows.weights(), 0));
  if (left_out == rows.size()) return {};
  if (left_out == 0) return fit_rows(rows, taus, options, own_weights, with_objective);
  const std::size_t size = rows.size() - left_out;
  std::vector<double> x(size * rows.predictors());
  std::vector<double> y;
  std::vector<double> weights;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows.weight(i) == 0) continue;
    for (std::size_t j = 0; j < rows.predictors(); ++j) x[(j * size) + y.size()] = rows.x(i, j);
    y.push_back(rows.y()[i]);
    weights.push_back(rows.weight(i));
  }
  return fit_rows(Rows(x.data(), rows.predictors(), 1, size, y, weights), taus, options,
                  own_weights, with_objective);
}

}  // namespace detail

std::vector<QuantileFit> fit_intercepts(const QuantileSketch& sketch,
                                        std::span<const double> taus) {
  const double records = sketch.weight();
  if (records == 0) return {};
  std::vector<double> wanted;
  for (const double tau : taus) {
    const double half_width = detail::kNormal95 * std::sqrt(tau * (1 - tau) / records);
    wanted.insert(wanted.end(), {std::max(tau - half_width, 0.0), tau,
                                 std::min(tau + half_width + (1 / records), 1.0)});
  }
  const std::vector<Quantile> found = sketch.quantiles(wanted);
  std::vector<QuantileFit> fits;
  for (const double tau : taus) {
    const auto around = std::span(found).subspan(3 * fits.size(), 3);
    QuantileFit& fit = fits.emplace_back();
    fit.tau = tau;
    fit.coefficients = {around[1].value};
    fit.identified = {true};
    if (records * std::min(tau, 1 - tau) < detail::kMinRecordsBeyond) continue;
    fit.standard_errors = {((around[2].value / 2) - (around[0].value / 2)) / detail::kNormal95};
    fit.intervals = {{around[0].lower, around[2].upper}};
  }
  return fits;
}

std::vector<QuantileFit> fit_quantiles(const Rows& rows, std::vector<double> taus,
                                       RegressionOptions options) {
  options.validate();
  return detail::fit_sample(rows, checked_levels(std::move(taus)), options, {}, true);
}

}  // namespace tauline
