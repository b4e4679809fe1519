#pragma once

#include <string>
#include <string_view>

#include "util/text.hpp"

namespace tauline::report {

/// Finds keys that hold a text, whatever its letter case or Unicode form.
class KeySearch {
 public:
  explicit KeySearch(std::string_view text = {}) : text_(folded(text)) {}

  /// `values` are those of the key's columns, as texts. An empty search finds every key.
  [[nodiscard]] bool finds(auto&& values) const {
    if (text_.empty()) return true;
    for (const auto& value : values) {
      if (folded(std::string_view(value)).contains(text_)) return true;
    }
    return false;
  }

 private:
  std::string text_;
};

}  // namespace tauline::report
