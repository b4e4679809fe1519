#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/batch_builder.hpp"

namespace tauline::formats {

/// Builds a batch from lines on which every value comes with its name.
class NamedValues {
 public:
  NamedValues(const v1::Text& text, std::span<const Input> inputs);

  /// Calls `read` with each line that is not empty, and returns the batch.
  Batch read_lines(const std::function<void(std::string_view)>& read);

  /// Whether lines of this measurement or metric are to be read.
  [[nodiscard]] bool wants(std::string_view name) const;
  /// Both must last as long as the batch; keep() sees to that.
  void set(std::string_view name, std::string_view value) { values_.emplace_back(name, value); }
  std::string_view keep(std::string text) { return builder_.batch().keep(std::move(text)); }
  void unset_last() { values_.pop_back(); }

  /// Makes a record of the values set. Returns false if one that the model needs is missing.
  bool end_record();
  void reject(std::string message);

 private:
  const v1::Text* text_;
  std::span<const Input> inputs_;
  BatchBuilder builder_;
  std::uint64_t line_;
  std::vector<std::pair<std::string_view, std::string_view>> values_;
};

}  // namespace tauline::formats
