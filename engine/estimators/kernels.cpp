// Compiles the streaming estimators' small kernels for each instruction set. They share a
// translation unit because parsing Highway takes longer than compiling any of them.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "estimators/kernels.cpp"
#include <hwy/foreach_target.h>

#include "estimators/forecast_score-inl.hpp"
#include "estimators/householder-inl.hpp"
#include "estimators/reductions-inl.hpp"
#include "estimators/rotations-inl.hpp"
