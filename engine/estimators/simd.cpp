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
  std::int64_t excluded = 0;
  if (name == "avx2") {
    excluded = HWY_AVX3_DL | HWY_AVX3;
  } else if (name == "baseline") {
    excluded = HWY_AVX3_DL | HWY_AVX3 | HWY_AVX2;
  } else if (name != "avx512") {
    throw std::invalid_argument("'" + std::string(name) + "' is not avx512, avx2 or baseline");
  }
  // In Highway 1.0 the next call of SupportedTargets() undoes DisableTargets(); this setting
  // persists.
  hwy::SetSupportedTargetsForTest(0);
  hwy::SetSupportedTargetsForTest(hwy::SupportedTargets() & ~excluded);
}

}  // namespace tauline
