#pragma once

#include "tauline/v1/state.pb.h"

// State files of format 1 hold their fields in line. These functions sort them into sections of
// version 1, and throw InputError if they do not fit.
namespace tauline::storage {

[[nodiscard]] v1::Fields migrate_format1_pipeline(const v1::Fields& flat);
[[nodiscard]] v1::Fields migrate_format1_series(const v1::Fields& flat);

}  // namespace tauline::storage
