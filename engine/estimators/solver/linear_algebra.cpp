#include "estimators/solver/linear_algebra.hpp"

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <utility>

namespace tauline::detail {
namespace {

using MatrixView = Eigen::Map<Eigen::MatrixXd>;
using VectorView = Eigen::Map<Eigen::VectorXd>;

Eigen::Map<const Eigen::MatrixXd> view(const Matrix& a) {
  return {a.values.data(), static_cast<Eigen::Index>(a.size), static_cast<Eigen::Index>(a.size)};
}
Eigen::Map<const Eigen::VectorXd> view(std::span<const double> x) {
  return {x.data(), std::ssize(x)};
}
MatrixView edit(Matrix& a) {
  return {a.values.data(), static_cast<Eigen::Index>(a.size), static_cast<Eigen::Index>(a.size)};
}
VectorView edit(std::span<double> x) { return {x.data(), std::ssize(x)}; }

bool factor_in_place(Matrix& a) {
  MatrixView values = edit(a);
  return Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(values).info() == Eigen::Success;
}

}  // namespace

double dot(std::span<const double> a, std::span<const double> b) { return view(a).dot(view(b)); }

std::vector<double> product(const Matrix& a, std::span<const double> x) {
  std::vector<double> result(a.size);
  edit(result).noalias() += view(a) * view(x);
  return result;
}

Matrix product(const Matrix& a, const Matrix& b) {
  Matrix result(a.size);
  edit(result).noalias() = view(a) * view(b);
  return result;
}

Matrix cross_product(const Matrix& a) {
  Matrix result(a.size);
  edit(result).noalias() = view(a).transpose() * view(a);
  return result;
}

std::vector<double> quadratic_forms(const Matrix& a, const Matrix& b) {
  std::vector<double> result(a.size);
  const Matrix left = product(a, b);
  edit(result) = view(left).cwiseProduct(view(a)).rowwise().sum();
  return result;
}

Matrix inverse_of(Matrix a) {
  Matrix result(a.size);
  MatrixView values = edit(a);
  edit(result) = Eigen::PartialPivLU<Eigen::Ref<Eigen::MatrixXd>>(values).inverse();
  return result;
}

Cholesky::Cholesky(Matrix a) : lower_(std::move(a)), succeeded_(factor_in_place(lower_)) {}

std::vector<double> Cholesky::solve(std::vector<double> b) const {
  const auto lower = view(lower_);
  lower.triangularView<Eigen::Lower>().solveInPlace(edit(b));
  lower.transpose().triangularView<Eigen::Upper>().solveInPlace(edit(b));
  return b;
}

}  // namespace tauline::detail
