#pragma once

#include <absl/time/time.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formula/terms.hpp"
#include "tauline/batch.hpp"
#include "tauline/model.hpp"

namespace tauline {

/// A checked model, with its terms parsed and its columns numbered.
struct Plan {
  /// Throws std::invalid_argument, naming the flag at fault.
  explicit Plan(Model unchecked);

  [[nodiscard]] bool windowed() const { return model.window.count() > 0; }
  [[nodiscard]] bool forgets() const {
    return model.half_life.count() > 0 || model.half_life_records > 0;
  }
  [[nodiscard]] bool ages_by_time() const { return windowed() || model.half_life.count() > 0; }
  [[nodiscard]] bool needs_time() const {
    return ages_by_time() || model.expire.count() > 0 || model.horizon.count() > 0 ||
           longest_time_lag.count() > 0;
  }
  [[nodiscard]] bool has_lags() const { return longest_lag > 0 || longest_time_lag.count() > 0; }
  /// A window is this many steps of `every`.
  [[nodiscard]] std::int64_t steps() const { return windowed() ? model.window / model.every : 1; }
  [[nodiscard]] bool has_predictors() const { return !terms.empty(); }
  /// Whether a y below the lowest level's forecast, or above the highest one's, is `outside`. A
  /// level bounds only its own tail; the median bounds the upper one if it is the only level.
  [[nodiscard]] bool has_lower_bound() const { return model.taus.front() < 0.5; }
  [[nodiscard]] bool has_upper_bound() const {
    return model.taus.back() > 0.5 || !has_lower_bound();
  }
  /// What the clocks of the model's zone show, as nanoseconds since 1970.
  [[nodiscard]] std::int64_t local_time(std::int64_t utc) const {
    return zone ? utc + (zone->At(absl::FromUnixNanos(utc)).offset * std::nano::den) : utc;
  }

  Model model;
  std::optional<absl::TimeZone> zone;
  std::vector<Input> inputs;
  std::size_t y = 0;
  std::vector<std::size_t> keys;
  std::optional<std::size_t> time;
  std::optional<std::size_t> weight;

  std::vector<Factor> factors;  ///< Each once.
  std::vector<std::size_t> factor_inputs;
  std::vector<std::vector<std::size_t>> terms;  ///< Places in `factors`.
  std::size_t longest_lag = 0;
  Duration longest_time_lag{};

 private:
  std::size_t input_for(const std::string& name, Input::Kind kind);
  void add_term(const std::string& text);
};

[[nodiscard]] Duration default_lateness(const Model& model);

/// Says how two models differ in what they estimate, such as "--tau 0.5 and --tau 0.9"; empty if
/// they do not.
[[nodiscard]] std::string difference(const Model& a, const Model& b);

}  // namespace tauline
