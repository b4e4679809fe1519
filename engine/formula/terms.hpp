#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tauline/model.hpp"

namespace tauline {

/// One side of an interaction, or a whole term that has none.
struct Factor {
  enum class Kind : std::uint8_t {
    kColumn,  ///< A bare name: a number, or a category if the column turns out to hold text.
    kNumber,
    kCategory,
    kCycle,
  };
  struct Transform {
    bool log = false;
    double power = 1;
    bool operator==(const Transform&) const = default;
  };

  Kind kind = Kind::kColumn;
  std::string name;  ///< As reported.
  std::string column;
  std::vector<Transform> transforms;  ///< Innermost first.
  // At most one of the two lags is set.
  std::size_t lag = 0;
  Duration time_lag{};
  // A cycle has one of the two periods.
  Duration period{};
  double numeric_period = 0;
  std::size_t harmonics = 0;

  [[nodiscard]] bool lagged() const { return lag > 0 || time_lag.count() > 0; }
  bool operator==(const Factor&) const = default;
};

/// Splits at each `separator` that is outside brackets and backticks, and trims the parts.
[[nodiscard]] std::vector<std::string> split_outside_brackets(std::string_view text,
                                                              char separator);

/// Reads a term such as "a:log(b)" into its factors. Throws std::invalid_argument.
[[nodiscard]] std::vector<Factor> parse_term(std::string_view term);

}  // namespace tauline
