#include <gmock/gmock.h>

#include <cstdlib>
#include <string_view>

#include "tauline/simd.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  const std::string_view best = tauline::simd_path();
  if (const char* path = std::getenv("TAULINE_SIMD")) tauline::limit_simd_path(path);
  const bool is_rerun = argc > 1 && std::string_view(argv[1]) == "--skip-best-path";
  if (is_rerun && tauline::simd_path() == best) return 77;  // CTest's SKIP_RETURN_CODE.
  return RUN_ALL_TESTS();
}
