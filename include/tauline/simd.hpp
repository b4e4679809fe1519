#pragma once

#include <string_view>

namespace tauline {

/// The instruction set that the kernels use: "avx512", "avx2" or "baseline".
[[nodiscard]] std::string_view simd_path();

/// Keeps the kernels to the named path or a lesser one. Call it before other threads use an
/// estimator. Throws std::invalid_argument on an unknown name.
void limit_simd_path(std::string_view name);

}  // namespace tauline
