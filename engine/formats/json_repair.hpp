#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tauline::formats {

/// A line of JSON without the values that a strict parser refuses: integers past 64 bits, NaN,
/// 1e999, strings with bad escapes or bytes, and very deep nesting. Each has become a placeholder
/// string, so that it affects only a model that reads it.
class RepairedJson {
 public:
  /// The line must outlive this.
  explicit RepairedJson(std::string_view line);

  [[nodiscard]] const std::string& text() const { return text_; }
  /// What stood in the line, without quotes, if this parsed string is a placeholder.
  [[nodiscard]] std::optional<std::string_view> original(std::string_view parsed) const;

 private:
  void set_aside(std::string_view value);

  std::string text_;
  std::vector<std::string_view> originals_;
};

}  // namespace tauline::formats
