#pragma once

#include <cstddef>
#include <span>
#include <vector>

// Passes over the residuals of a fit. Those that take weights need a padded length.
namespace tauline::detail {

/// A positive bound within which about `wanted` of the values lie, or more if they tie.
[[nodiscard]] double bound_holding(std::span<const double> values, std::size_t wanted,
                                   double guess);
[[nodiscard]] std::vector<std::size_t> indices_within(std::span<const double> values, double low,
                                                      double high);

/// out = weight * (the value, clipped to the limit, plus the shift)
void weigh_clipped(std::span<const double> values, const double* weights, double limit,
                   double shift, double* out);
/// out = weight * (tau if the value is positive, else tau - 1)
void weigh_signs(std::span<const double> values, const double* weights, double tau, double* out);
/// Whether no product is negative.
[[nodiscard]] bool agree_in_sign(std::span<const double> a, std::span<const double> b);

}  // namespace tauline::detail
