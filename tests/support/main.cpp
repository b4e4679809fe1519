#include <gmock/gmock.h>

#include <cstdlib>

#include "tauline/simd.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  if (const char* path = std::getenv("TAULINE_SIMD")) tauline::limit_simd_path(path);
  return RUN_ALL_TESTS();
}
