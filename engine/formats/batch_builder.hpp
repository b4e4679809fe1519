#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "formats/numbers.hpp"
#include "formats/times.hpp"
#include "tauline/batch.hpp"

namespace tauline::formats {

/// Fills a Batch cell by cell, reading each as its input's kind. Texts are viewed, not copied.
class BatchBuilder {
 public:
  BatchBuilder(std::span<const Input> inputs, const v1::Dialect& dialect, std::size_t room);

  [[nodiscard]] Batch& batch() { return batch_; }
  /// The row being filled.
  [[nodiscard]] std::size_t row() const { return batch_.lines.size(); }

  /// Says that row 0 is the first record of a file.
  void opens_file() { opens_file_ = true; }
  /// Makes sure that the columns reach to that row; they may move.
  void make_room();

  /// Throws InputError, naming the column, for a value that can be read two ways.
  void set_text(std::size_t input, std::size_t row, std::string_view text);
  void set_number(std::size_t input, std::size_t row, double number);
  void set_integer(std::size_t input, std::size_t row, std::int64_t integer);

  void end_row(std::uint64_t line) { batch_.lines.push_back(line); }
  /// Drops the row being filled.
  void discard_row();
  void reject_row(std::uint64_t line, Reason reason, std::string message);
  [[nodiscard]] Batch finish();

 private:
  void note(std::size_t input, std::size_t row, std::string_view text);

  std::span<const Input> inputs_;
  std::size_t room_;  // Rows.
  bool opens_file_ = false;
  Decimal decimal_;
  TimeReader times_;
  Batch batch_;
};

}  // namespace tauline::formats
