#include "estimators/solver/simplex.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "estimators/numeric.hpp"

namespace tauline::detail {
namespace {

/// Takes one simplex step along the intercept. The rows outside the working set pull the fit
/// upwards so hard that it passes every row inside. The other columns are zero, and fill a whole
/// vector so that a search past the last row meets no padding.
Simplex::End step_past(const std::vector<double>& residuals) {
  const std::size_t height = padded(residuals.size());
  AlignedVector z(height, 1);
  z.resize(height * kWidth, 0);
  Simplex simplex{.tau = 0.5,
                  .round_off = 1e-12,
                  .has_every_row = false,
                  .z = {z.data(), height, kWidth},
                  .weights = z.data(),
                  .residuals = AlignedVector(height, 0),
                  .signs = AlignedVector(height, 0),
                  .basis = std::vector(kWidth, Simplex::kNoRow),
                  .gamma = std::vector<double>(kWidth),
                  .gradient = std::vector<double>(kWidth),
                  .edges = AlignedVector(kWidth * kWidth, 0)};
  simplex.gradient[0] = 1000;
  for (std::size_t j = 0; j < kWidth; ++j) simplex.edges[j * (kWidth + 1)] = 1;
  for (std::size_t i = 0; i < residuals.size(); ++i) {
    simplex.residuals[i] = residuals[i];
    simplex.signs[i] = residuals[i] < 0 ? -0.5 : 0.5;
  }
  return simplex.run(1);
}

TEST(Simplex, AsksForMoreRowsWhenAnEdgeCrossesNone) {
  EXPECT_EQ(step_past({-1, -2, -3}), Simplex::End::kOutOfRows);
}

TEST(Simplex, AsksForMoreRowsWhenAnEdgeCrossesAll) {
  for (std::vector<double> residuals = {1}; residuals.size() < 40;
       residuals.push_back(residuals.back() + 1)) {
    EXPECT_EQ(step_past(residuals), Simplex::End::kOutOfRows) << residuals.size();
  }
}

TEST(Simplex, StaysInBoundsWhenDistancesAreNotFinite) {
  for (const double odd : {std::nan(""), HUGE_VAL, kLargest}) {
    EXPECT_EQ(step_past(std::vector(16, odd)), Simplex::End::kOutOfRows) << odd;
    for (std::size_t row = 0; row < 16; ++row) {
      std::vector<double> residuals(16, -1);
      residuals[15 - row] = 1;
      residuals[row] = odd;
      EXPECT_EQ(step_past(residuals), Simplex::End::kOutOfRows) << odd << " in row " << row;
    }
  }
}

}  // namespace
}  // namespace tauline::detail
