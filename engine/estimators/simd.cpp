#include "tauline/simd.hpp"

#include <hwy/targets.h>

#include <stdexcept>
#include <string>

namespace tauline {

std::string_view simd_path() {
  const std::int64_t supported = hwy::SupportedTargets();
  if ((supported & HWY_AVX3) != 0) return "avx512";
  return (supported & HWY_AVX2) != 0 ? "avx2" : "baseline";
}

void limit_simd_path(std::string_view name) {
  if (name == "avx512") {
    hwy::DisableTargets(0);
  } else if (name == "avx2") {
    hwy::DisableTargets(HWY_AVX3_DL | HWY_AVX3);
  } else if (name == "baseline") {
    hwy::DisableTargets(HWY_AVX3_DL | HWY_AVX3 | HWY_AVX2);
  } else {
    throw std::invalid_argument("'" + std::string(name) + "' is not avx512, avx2 or baseline");
  }
}

}  // namespace tauline
