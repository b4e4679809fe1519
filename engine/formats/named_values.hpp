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
  /// Among values of one name, a key takes the tag, a number the field and a time the timestamp.
  enum class Role : std::uint8_t { kTag, kField, kTimestamp };
  /// Finds the end of a record that may span lines.
  using RecordLength = std::size_t (*)(std::string_view text, bool complete);

  NamedValues(const v1::Text& text, std::span<const Input> inputs);

  /// Calls `read` with each record that is not empty, and returns the batch. Without a `length`,
  /// each line is a record.
  Batch read_records(RecordLength length, const std::function<void(std::string_view)>& read);

  /// Whether lines of this measurement or metric are to be read.
  [[nodiscard]] bool wants(std::string_view name) const;
  /// Both must last as long as the batch; keep() sees to that.
  void set(std::string_view name, std::string_view text, Role role) {
    values_.push_back({name, text, role});
  }
  std::string_view keep(std::string text) { return builder_.batch().keep(std::move(text)); }
  void unset_last() { values_.pop_back(); }
  void unset_all() { values_.clear(); }

  /// Makes a record of the values set. Returns false if one that the model needs is missing.
  bool end_record();
  /// For every record or for none.
  void add_multiplicity(double count) { builder_.batch().multiplicities.push_back(count); }
  void reject(std::string message);

 private:
  struct Value {
    std::string_view name;
    std::string_view text;
    Role role;
  };

  [[nodiscard]] const Value* find(const Input& input) const;

  const v1::Text* text_;
  std::span<const Input> inputs_;
  BatchBuilder builder_;
  std::uint64_t line_;
  std::vector<Value> values_;
};

}  // namespace tauline::formats
