#pragma once

#include <span>

#include "estimators/baseline/training_rows.hpp"

namespace tauline::detail {

/// Whether the side of the line on which y falls depends on where a column lies among its own
/// values, or on two columns together. On independent records from a linear model it is true about
/// once in a thousand. It looks at all the rows' columns, also those that the line does not use.
[[nodiscard]] bool lacks_fit(const TrainingRows& rows, std::span<const double> line, double tau);

}  // namespace tauline::detail
