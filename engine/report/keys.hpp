#pragma once

#include <absl/strings/str_split.h>
#include <google/protobuf/map.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "formula/key.hpp"
#include "util/text.hpp"

// The keys of series, as they are reported.
namespace tauline::report {

/// Key column to value.
using KeyMap = google::protobuf::Map<std::string, std::string>;

/// The order of reports: by the first value, then by the second.
[[nodiscard]] inline bool key_precedes(std::string_view a, std::string_view b) {
  // The separator sorts before every other byte.
  const auto rank = [](char c) { return static_cast<unsigned char>(c + 1); };
  return std::ranges::lexicographical_compare(a, b, {}, rank, rank);
}

inline void fill_key(const Plan& plan, std::string_view key, KeyMap& out) {
  const std::vector<std::string> values =
      absl::StrSplit(absl::string_view(key.data(), key.size()), kKeySeparator);
  for (std::size_t k = 0; k < plan.keys.size(); ++k) out[plan.model.by[k]] = values[k];
}

/// Safe for a terminal; empty if the key lacks the column.
[[nodiscard]] inline std::string printable_value(const KeyMap& key, const std::string& column) {
  const auto found = key.find(column);
  return found == key.end() ? "" : printable(found->second);
}

}  // namespace tauline::report
