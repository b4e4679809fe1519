#pragma once

// The estimators as Boost.Accumulators features. The sample is y; the predictors are `covariate1`,
// any contiguous range of doubles. In a weighted accumulator_set they use the weight.
//
//   accumulator_set<double, stats<tag::mean, tauline::tag::least_squares>> set(
//       tauline::predictors = 2);
//   set(y, covariate1 = x);
//   tauline::extract::least_squares(set).fit();

#include <boost/accumulators/accumulators.hpp>
#include <boost/accumulators/statistics/variates/covariate.hpp>
#include <boost/parameter/keyword.hpp>
#include <span>
#include <vector>

#include "tauline/baseline.hpp"
#include "tauline/least_squares.hpp"
#include "tauline/quantile_regressor.hpp"
#include "tauline/quantile_sketch.hpp"

namespace tauline {

/// Arguments for the accumulator_set's constructor, all optional.
BOOST_PARAMETER_KEYWORD(tag, predictors)
BOOST_PARAMETER_KEYWORD(tag, taus)
BOOST_PARAMETER_KEYWORD(tag, regression_options)

namespace detail {

template <class Estimator>
class Feature : public boost::accumulators::accumulator_base {
 public:
  using result_type = const Estimator&;

  template <class Arguments>
  explicit Feature(const Arguments& arguments) : estimator_(construct(arguments)) {}

  template <class Arguments>
  void operator()(const Arguments& arguments) {
    const auto y = static_cast<double>(arguments[boost::accumulators::sample]);
    const auto weight = static_cast<double>(arguments[boost::accumulators::weight | 1.0]);
    if constexpr (std::is_same_v<Estimator, QuantileSketch>) {
      weight == 1 ? estimator_.add(y) : estimator_.add(y, weight);
    } else {
      const std::span<const double> none;
      estimator_.add(arguments[boost::accumulators::covariate1 | none], y, weight);
    }
  }

  [[nodiscard]] result_type result(boost::accumulators::dont_care /*unused*/) const {
    return estimator_;
  }

 private:
  template <class Arguments>
  static Estimator construct(const Arguments& arguments) {
    const auto size = static_cast<std::size_t>(arguments[predictors | 0]);
    const RegressionOptions options = arguments[regression_options | RegressionOptions()];
    if constexpr (std::is_same_v<Estimator, QuantileRegressor> ||
                  std::is_same_v<Estimator, Baseline>) {
      return Estimator(size, arguments[taus | QuantileRegressor().taus()], options);
    } else if constexpr (std::is_same_v<Estimator, LeastSquares>) {
      return Estimator(size, options);
    } else {
      return Estimator();
    }
  }

  Estimator estimator_;
};

template <class Estimator>
struct FeatureTag : boost::accumulators::depends_on<> {
  using impl = boost::mpl::always<Feature<Estimator>>;
};

}  // namespace detail

// NOLINTBEGIN(readability-identifier-naming): named as Boost names its own features.
namespace tag {
struct quantile_sketch : detail::FeatureTag<QuantileSketch> {};
struct quantile_regressor : detail::FeatureTag<QuantileRegressor> {};
struct least_squares : detail::FeatureTag<LeastSquares> {};
struct baseline : detail::FeatureTag<Baseline> {};
}  // namespace tag

/// Each returns a reference to the estimator in the set.
namespace extract {
inline constexpr boost::accumulators::extractor<tag::quantile_sketch> quantile_sketch{};
inline constexpr boost::accumulators::extractor<tag::quantile_regressor> quantile_regressor{};
inline constexpr boost::accumulators::extractor<tag::least_squares> least_squares{};
inline constexpr boost::accumulators::extractor<tag::baseline> baseline{};
}  // namespace extract
// NOLINTEND(readability-identifier-naming)

}  // namespace tauline
