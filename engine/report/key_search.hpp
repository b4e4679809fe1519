#pragma once

#include <algorithm>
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
    return text_.empty() || std::ranges::any_of(values, [this](const auto& value) {
             return folded(std::string_view(value)).contains(text_);
           });
  }

 private:
  std::string text_;
};

}  // namespace tauline::report
