#include "tauline/least_squares.hpp"

#include <Eigen/Core>

#include "simulated.hpp"

namespace tauline::bench {
namespace {

constexpr std::size_t kRows = 20'000;

void least_squares_batch(benchmark::State& state) {
  const Simulated data(kRows, argument(state, 0));
  measure(state, kRows, [&] {
    LeastSquares estimator(data.predictors);
    estimator.add(data.rows());
    return estimator.fit();
  });
}

void least_squares_single(benchmark::State& state) {
  const Simulated data(kRows, argument(state, 0));
  measure(state, kRows, [&] {
    LeastSquares estimator(data.predictors);
    for (std::size_t i = 0; i < kRows; ++i) estimator.add(data.x(i), data.y[i]);
    return estimator.fit();
  });
}

/// The covariance-form update of the textbooks, with sizes set at run time as tauline's are.
void least_squares_textbook(benchmark::State& state) {
  const Simulated data(kRows, argument(state, 0));
  const auto size = static_cast<Eigen::Index>(data.predictors + 1);
  measure(state, kRows, [&] {
    Eigen::MatrixXd covariance = 1e6 * Eigen::MatrixXd::Identity(size, size);
    Eigen::VectorXd theta = Eigen::VectorXd::Zero(size);
    Eigen::VectorXd x = Eigen::VectorXd::Ones(size);
    Eigen::VectorXd spread(size);
    Eigen::VectorXd gain(size);
    for (std::size_t i = 0; i < kRows; ++i) {
      std::ranges::copy(data.x(i), x.begin() + 1);
      spread.noalias() = covariance * x;
      gain = spread / (1 + x.dot(spread));
      theta += gain * (data.y[i] - theta.dot(x));
      covariance.noalias() -= gain * spread.transpose();
    }
    return theta[0];
  });
}

BENCHMARK(least_squares_batch)->Arg(4)->Arg(16)->Arg(64);
BENCHMARK(least_squares_single)->Arg(4)->Arg(16)->Arg(64);
BENCHMARK(least_squares_textbook)->Arg(4)->Arg(16)->Arg(64);

}  // namespace
}  // namespace tauline::bench
