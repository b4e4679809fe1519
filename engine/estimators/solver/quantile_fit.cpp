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

/// Solves one level after another.
class LevelSolver {
 public:
  LevelSolver(const Rows& rows, const StandardForm& form, RegressionOptions options)
      : y_(rows.y()), form_(&form), intercept_(options.intercept) {
    const Problem& problem = form.problem();
    if (!problem.penalised() && problem.columns > 0 && problem.rows <= kMaxRowsForDescent)
      descent_.emplace(problem);
  }

  [[nodiscard]] Solution solve_level(double tau) {
    const Problem& problem = form_->problem();
    Solution solution{{}, {}, {}, problem.columns == 0};
    if (intercept_ && problem.columns == 1) {
      solution = lowest_optimum(problem, y_, tau);
    } else if (descent_) {
      solution = walk_to_vertex(problem, tau, descent_->start_for(tau), &form_->lengths());
    }
    if (!solution.converged) solution = solve(problem, form_->lengths(), tau);
    return solution;
  }

 private:
  std::span<const double> y_;
  const StandardForm* form_;
  bool intercept_;
  std::optional<Descent> descent_;
};

void add_uncertainty(QuantileFit& fit, const StandardForm& form, Uncertainty uncertainty) {
  for (std::size_t k = 0; k < uncertainty.dependence.size(); ++k) {
    const double widening = uncertainty.dependence[k].widening();
    uncertainty.variances[k] = saturate(uncertainty.variances[k] * widening * widening);
  }
  fit.standard_errors = form.standard_errors(uncertainty.variances);
  if (!uncertainty.supports_intervals) return;
  for (std::size_t j = 0; j < fit.coefficients.size(); ++j) {
    const double half_width = saturate(kNormal95 * fit.standard_errors[j]);
    fit.intervals.push_back(
        {saturate(fit.coefficients[j] - half_width), saturate(fit.coefficients[j] + half_width)});
  }
}

/// Every row must have some weight.
std::vector<QuantileFit> fit_rows(const Rows& rows, std::span<const double> taus,
                                  RegressionOptions options, const Sampling& sampling,
                                  bool with_objective) {
  const StandardForm form(rows, options);
  const Problem& problem = form.problem();
  const Matrix contrasts = form.contrasts();
  LevelSolver solver(rows, form, options);
  std::vector<QuantileFit> fits;
  for (const double tau : taus) {
    const Solution solution = solver.solve_level(tau);
    QuantileFit& fit = fits.emplace_back();
    fit.tau = tau;
    fit.coefficients = form.coefficients(solution);
    fit.identified = form.identified();
    if (with_objective) fit.objective = form.objective(fit.coefficients, tau);
    fit.converged = solution.converged;
    if (problem.columns == 0) continue;
    if (auto uncertainty = estimate_uncertainty(problem, solution, tau, contrasts, sampling)) {
      add_uncertainty(fit, form, *std::move(uncertainty));
    }
  }
  return fits;
}

}  // namespace

std::vector<QuantileFit> fit_sample(const Rows& rows, std::span<const double> taus,
                                    RegressionOptions options, const Sampling& sampling,
                                    bool with_objective) {
  const auto left_out = static_cast<std::size_t>(std::ranges::count(rows.weights(), 0));
  if (left_out == rows.size()) return {};
  if (left_out == 0) return fit_rows(rows, taus, options, sampling, with_objective);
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
  return fit_rows(Rows(x.data(), rows.predictors(), 1, size, y, weights), taus, options, sampling,
                  with_objective);
}

std::optional<CoefficientEstimate> fit_last_coefficient(const Rows& rows, double tau,
                                                        const Sampling& sampling) {
  const StandardForm form(rows, {});
  if (!form.identified().back()) return std::nullopt;
  const Solution solution = LevelSolver(rows, form, {}).solve_level(tau);
  const auto uncertainty =
      estimate_uncertainty(form.problem(), solution, tau, form.contrasts(), sampling);
  if (!uncertainty || !uncertainty->supports_intervals) return std::nullopt;
  const Dependence dependence =
      uncertainty->dependence.empty() ? Dependence() : uncertainty->dependence.back();
  const double independent = form.standard_errors(uncertainty->variances).back();
  return CoefficientEstimate{form.coefficients(solution).back(),
                             saturate(independent * std::sqrt(dependence.inflation)),
                             1 / ((1 / uncertainty->freedom) + (1 / dependence.freedom))};
}

}  // namespace detail

std::vector<QuantileFit> fit_intercepts(const QuantileSketch& sketch, std::span<const double> taus,
                                        const detail::StreamBatches& batches) {
  const double records = sketch.weight();
  if (records == 0) return {};
  const bool robust =
      detail::can_measure_dependence(batches.records, batches.weight, batches.squared_weight);
  std::vector<double> wanted;
  for (const double tau : taus) {
    const double widening = robust ? detail::quantile_dependence(batches, tau).widening() : 1;
    const double half_width = detail::kNormal95 * widening * std::sqrt(tau * (1 - tau) / records);
    const auto level_at = [&](double shift) {
      return widening > 1 ? detail::shifted_level(tau, shift) : tau + shift;
    };
    wanted.insert(wanted.end(), {std::max(level_at(-half_width), 0.0), tau,
                                 std::min(level_at(half_width) + (1 / records), 1.0)});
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
