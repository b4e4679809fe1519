#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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
  void opens_json_file() { opens_json_file_ = true; }
  /// Makes sure that the columns reach to that row; they may move.
  void make_room();

  /// A date where a number belongs is read as seconds since 1970. These throw InputError, naming
  /// the column, for a value that can be read two ways.
  void set_text(std::size_t input, std::size_t row, std::string_view text);
  void set_number(std::size_t input, std::size_t row, double number);
  void set_integer(std::size_t input, std::size_t row, std::int64_t integer);

  void end_row(std::uint64_t line) { batch_.lines.push_back(line); }
  /// Drops the row being filled.
  void discard_row();
  void reject_row(std::uint64_t line, Reason reason, std::string message);
  /// Leaves rows whose times cannot be placed in the batch, for the engine to reject.
  void keep_bad_times() { bad_times_.clear(); }
  [[nodiscard]] Batch finish();

 private:
  /// A row with a time that is well formed but cannot be placed.
  struct BadTime {
    std::size_t row;
    std::string message;
  };

  [[nodiscard]] double seconds_of_date(std::size_t input, std::size_t row, std::string_view text);
  void check_time(std::size_t input, std::size_t row, std::string_view text);
  void reject_bad_times();
  void note(std::size_t input, std::size_t row, std::string_view text);

  std::span<const Input> inputs_;
  std::size_t room_;  // Rows.
  bool opens_file_ = false;
  bool opens_json_file_ = false;
  bool has_pattern_;
  Decimal decimal_;
  TimeReader times_;
  std::vector<BadTime> bad_times_;
  Batch batch_;
};

}  // namespace tauline::formats
