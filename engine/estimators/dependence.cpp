#include "estimators/dependence.hpp"

#include <algorithm>
#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

namespace tauline::detail {
namespace {

constexpr std::size_t kMinBatches = 4;
constexpr double kMinEffectiveRecords = 100;
constexpr double kMinFreedom = 3;
/// Standard deviations above 1 at which an inflation is significant. Across batches it takes more,
/// since the lags were chosen for being large.
constexpr double kSignificantWithin = 1.85;
constexpr double kSignificantAcross = 2.4;
/// The sum over lags ends at a pair that is below this many of its standard deviations.
constexpr double kLeastPair = 0.7;

double lagged_product(std::span<const double> values, std::size_t lag) {
  const auto later = values.subspan(lag);
  return std::transform_reduce(later.begin(), later.end(), values.begin(), 0.0);
}

/// How many equal, normal sums would give as steady a sum of squares (Satterthwaite).
double effective_batches(std::span<const double> sums, double squares) {
  const double concentration =
      std::transform_reduce(sums.begin(), sums.end(), 0.0, std::plus(), [squares](double sum) {
        const double share = sum * sum / squares;
        return share * share;
      });
  return std::min(3 / concentration, static_cast<double>(sums.size()));
}

/// By Wilson and Hilferty: the cube root of a chi-square is close to normal.
bool exceeds_chance(double inflation, double freedom, double deviations) {
  const double variance = 2 / (9 * freedom);
  const double root = 1 - variance + (deviations * std::sqrt(variance));
  return inflation > root * root * root;
}

}  // namespace

double Dependence::widening() const {
  if (!significant) return 1;
  return std::sqrt(inflation) * student_critical_value(kNormal95, freedom) / kNormal95;
}

Dependence estimate_dependence(std::span<double> sums, double independent_variance) {
  if (sums.size() < kMinBatches) return {};
  const auto count = static_cast<double>(sums.size());
  const double mean = std::reduce(sums.begin(), sums.end()) / count;
  for (double& sum : sums) sum -= mean;
  const double squares = lagged_product(sums, 0);
  if (!std::isnormal(squares / independent_variance)) return {};

  double long_run = squares + (2 * lagged_product(sums, 1));
  double window = 3;  // The lags taken in, on both sides.
  for (std::size_t lag = 2; 4 * (lag + 1) < sums.size(); lag += 2, window += 4) {
    const double pair = lagged_product(sums, lag) + lagged_product(sums, lag + 1);
    if (pair <= kLeastPair * squares * std::sqrt(2 / count)) break;
    long_run += 2 * pair;
  }
  // Centring takes an equal share from every lag.
  const double within_batches = squares / independent_variance * count / (count - 1);
  const double across_batches =
      long_run / independent_variance * count / std::max(count - window, count / 2);
  const double batches = effective_batches(sums, squares);
  const double freedom = std::max(batches / window, kMinFreedom);
  if (!exceeds_chance(within_batches, batches - 1, kSignificantWithin) &&
      !exceeds_chance(across_batches, freedom, kSignificantAcross))
    return {.inflation = std::max(within_batches, 1.0)};
  return {std::min(std::max(within_batches, across_batches), 1e100), freedom, true};
}

Dependence combined(const Dependence& a, double variance_a, const Dependence& b,
                    double variance_b) {
  const double share = variance_a / (variance_a + variance_b);
  if (!std::isfinite(share)) return {};
  const double part_a = share * a.inflation;
  const double part_b = (1 - share) * b.inflation;
  const double sum = part_a + part_b;
  return {sum, sum * sum / ((part_a * part_a / a.freedom) + (part_b * part_b / b.freedom)),
          a.significant || b.significant};
}

bool can_measure_dependence(std::size_t records, double weight, double squared_weight) {
  return records > kMaxClassicalRecords && weight * weight > kMinEffectiveRecords * squared_weight;
}

Dependence quantile_dependence(const StreamBatches& batches, double tau) {
  BatchHistograms::Imbalances found = batches.responses.imbalances(tau);
  return estimate_dependence(found.sums, found.variance * batches.squared_weight);
}

double shifted_level(double tau, double shift) {
  const double angle = std::asin(std::sqrt(tau)) + (shift / 2 / std::sqrt(tau * (1 - tau)));
  const double root = std::sin(std::clamp(angle, 0.0, std::numbers::pi / 2));
  return root * root;
}

double normal_critical_value(double tail) {
  using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return std::numbers::sqrt2 * boost::math::erfc_inv(2 * tail, InDoubles());
}

double student_critical_value(double z, double freedom) {
  const double n = std::clamp(freedom, kMinFreedom, 1e9);
  return std::sqrt(n * std::expm1(z * z * (n - 1.5) / ((n - 1) * (n - 1))));
}

double simultaneous_critical_value(std::size_t intervals, double freedom) {
  const double tail = 0.025 / static_cast<double>(std::max(intervals, 1UZ));
  return student_critical_value(normal_critical_value(tail), freedom);
}

}  // namespace tauline::detail
