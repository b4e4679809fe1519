#include <array>
#include <utility>

#include "tauline/batch.hpp"

namespace tauline {

std::string_view name_of(Reason reason) {
  constexpr std::array<std::string_view, kReasons> kNames = {
      "missing_value", "not_a_number",  "not_finite",     "wrong_field_count", "malformed",
      "bad_time",      "bad_weight",    "bad_text",       "too_many_keys",     "too_many_levels",
      "late",          "too_far_ahead", "wrong_partition"};
  return kNames.at(std::to_underlying(reason));
}

}  // namespace tauline
