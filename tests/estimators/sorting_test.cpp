#include "estimators/sorting.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/data.hpp"

namespace tauline::test {
namespace {

// Sanitizers cannot see into Highway's library, so the test guards the array itself.
TEST(Sorting, StaysInBoundsOnBothSignsOfZero) {
  constexpr std::size_t kSize = 2048;
  Dice dice;
  for (int run = 0; run < 50; ++run) {
    std::vector<double> memory(kSize + 128);
    const auto values = std::span(memory).first(kSize);
    const auto guard = std::span(memory).subspan(kSize);
    for (double& value : values) value = dice.chance(0.9) ? -0.0 : 0.0;
    guard[1] = 1;
    guard[64] = 2;
    detail::sort_values(values);
    ASSERT_EQ(guard[1], 1);
    ASSERT_TRUE(std::ranges::none_of(memory, [](double value) { return std::signbit(value); }));
  }
}

}  // namespace
}  // namespace tauline::test
