#pragma once

#include <ranges>
#include <string>
#include <string_view>

#include "formula/key.hpp"
#include "util/hash_tables.hpp"
#include "util/text.hpp"

namespace tauline {

/// Notices a key that differs from another only in letter case or Unicode form.
class KeySpellings {
 public:
  /// Equal for such keys.
  [[nodiscard]] static std::string canonical(std::string_view key) {
    std::string result;
    for (const auto value : key | std::views::split(kKeySeparator))
      result += folded(std::string_view(value)) + kKeySeparator;
    return result;
  }

  /// Returns true if a key like this one is known, but only for the first few.
  bool add(std::string_view key) {
    if (found_ >= kMostFound || hashes_.insert(hash_of(key)).second) return false;
    ++found_;
    return true;
  }
  void remove(std::string_view key) { hashes_.erase(hash_of(key)); }

 private:
  static constexpr int kMostFound = 10;

  static std::size_t hash_of(std::string_view key) {
    return std::hash<std::string>()(canonical(key));
  }

  absl::flat_hash_set<std::size_t> hashes_;
  int found_ = 0;
};

}  // namespace tauline
