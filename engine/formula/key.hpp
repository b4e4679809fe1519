#pragma once

#include <string>
#include <string_view>

#include "formula/records.hpp"

namespace tauline {

/// Joins the values of a key. No UTF-8 text holds this byte.
inline constexpr char kKeySeparator = '\xff';

/// The key of a row. It views the batch, or `buffer` if it has several parts.
[[nodiscard]] inline std::string_view key_of(const Plan& plan, const Batch& batch, Row row,
                                             std::string& buffer) {
  if (plan.keys.size() == 1) return batch.columns[plan.keys[0]].texts[row];
  buffer.clear();
  for (const std::size_t column : plan.keys) {
    buffer.append(buffer.empty() ? 0 : 1, kKeySeparator).append(batch.columns[column].texts[row]);
  }
  return buffer;
}

}  // namespace tauline
