#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tauline::formats {

/// Turns JSON, as programs write it, into JSON Lines: it takes arrays apart and joins indented
/// objects. What is not an object becomes a line too, for the decoder to reject. A record keeps the
/// line on which it starts, unless the records before it need that line.
///
/// The output does not depend on how the input was cut, and more input only adds to it.
class JsonRecords {
 public:
  /// Appends the records that `input` holds whole, and returns how many bytes it is done with; the
  /// rest must start the next input. Throws InputError for a record that is too long.
  std::size_t convert(std::string_view input, bool complete, std::string& lines);

 private:
  /// These return the bytes taken from the start of `rest`, or 0 if more are needed.
  std::size_t take_lines(std::string_view rest, std::string& lines);
  std::size_t take_token(std::string_view rest, bool complete, std::string& lines);
  std::size_t take_record(std::string_view rest, bool complete, std::string& lines);
  void end_line(std::string& lines);
  void catch_up(std::string& lines);

  std::uint64_t lines_read_ = 0;
  std::uint64_t lines_written_ = 0;
  std::size_t open_arrays_ = 0;
  std::size_t indent_ = 0;     // Of the line being read.
  bool line_is_blank_ = true;  // So far.
  bool record_fills_line_ = false;
  bool line_by_line_ = false;  // The last line was one record, so the next probably is.
};

}  // namespace tauline::formats
