#pragma once

#include "series/summary.hpp"
#include "tauline/forecaster.hpp"

namespace tauline {

/// Trains the forecaster on records that are distributed like those behind the summary.
void warm_start(const Plan& plan, const Summary& summary, Forecaster& forecaster);

}  // namespace tauline
