#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "estimators/aligned.hpp"
#include "estimators/solver/dense.hpp"

namespace tauline::detail {

/// Barrodale and Roberts's simplex: free one row that the fit passes through, and follow that edge
/// for as long as the loss falls. Slots start empty, holding a coordinate instead of a row.
///
/// It moves among some of the rows. The others are taken to stay on their side of the fit, and
/// count only in the gradient.
struct Simplex {
  static constexpr std::size_t kNoRow = ~std::size_t{0};
  enum class End : std::uint8_t { kOptimal, kOutOfSteps, kOutOfRows };

  End run(std::size_t steps);

  double tau;
  double round_off;  // In the slope of an edge.
  // Of the rows that it moves among.
  bool has_every_row;
  Columns z;
  const double* weights;
  AlignedVector residuals;
  AlignedVector signs;  // Each one's weighted subgradient; 0 in the basis.
  // By slot or by coordinate.
  std::vector<std::size_t> basis;
  std::vector<double> gamma;
  std::vector<double> gradient;  // The sum of sign times row, over every row.
  AlignedVector edges;           // The inverse of the basis rows: a padded row for each coordinate.
};

}  // namespace tauline::detail
