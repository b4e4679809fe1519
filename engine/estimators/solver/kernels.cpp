// Compiles the solver's kernels for each instruction set. They share a translation unit because
// parsing Highway takes longer than compiling any of them.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "estimators/solver/kernels.cpp"
#include <hwy/foreach_target.h>

#include "estimators/solver/barrier-inl.hpp"
#include "estimators/solver/dense-inl.hpp"
#include "estimators/solver/scans-inl.hpp"
#include "estimators/solver/simplex-inl.hpp"
