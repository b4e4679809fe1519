#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tauline/duration.hpp"
#include "tauline/rows.hpp"

namespace tauline {

inline constexpr std::size_t kMaxPredictors = 256;     ///< In one series, after terms are expanded.
inline constexpr std::size_t kMaxCategoryValues = 64;  ///< Past this, rare ones are pooled.
inline constexpr std::size_t kMaxKeyBytes = 1024;      ///< Of one value of a key or a category.
inline constexpr std::size_t kMaxLag = 100'000;
inline constexpr std::size_t kMaxStepsInWindow = 1440;

/// What to estimate. Each field is the command-line flag of the same name.
struct Model {
  std::string y;
  std::vector<std::string> x;  ///< Terms, such as "load", "log(size)" or "lag(y,1)".
  std::vector<double> taus = {0.1, 0.5, 0.9};
  std::vector<std::string> by;
  std::string time;
  std::string weight;
  RegressionOptions regression;

  // Zero turns each of these off.
  Duration window{};
  Duration every{};
  Duration half_life{};
  double half_life_records = 0;
  Duration expire{};

  /// Negative for the default: one step of the window but at most a minute, and adaptive.
  Duration lateness{-1};
  std::size_t max_keys = 100'000;
  /// Each key widens `lateness` to fit its records. It has no flag; the default sets it.
  bool adaptive_lateness = false;
  /// The IANA name of the zone in which daily and weekly patterns repeat. Empty for UTC.
  std::string time_zone;
  Duration horizon{};

  bool operator==(const Model&) const = default;
};

}  // namespace tauline
