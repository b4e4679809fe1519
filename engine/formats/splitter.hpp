#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/csv_sniffer.hpp"
#include "formats/json_records.hpp"
#include "formats/time_tracker.hpp"
#include "formula/columns.hpp"
#include "tauline/batch.hpp"
#include "tauline/v1/ingest.pb.h"

namespace tauline::formats {

/// Cuts a stream of bytes into frames of whole records that can each be read on their own. It
/// tells binary from JSON from CSV, and finds a CSV file's header and dialect.
class Splitter {
 public:
  /// `dialect` holds what the user has said.
  Splitter(std::vector<std::string> columns, v1::Dialect dialect);

  /// Call next() until it has nothing before pushing more.
  void push(std::string_view bytes);
  /// No more bytes will come, so a last line needs no line break.
  void close() { closed_ = true; }
  /// Starts on the next file of a rotated log, which keeps the header unless it has its own.
  void restart();
  /// Says when the file was last written, in nanoseconds since 1970. That fixes the year of times
  /// that have none; otherwise the time of reading does.
  void set_modified_time(std::int64_t time) { tracker_.set_latest_time(time); }

  /// Empty until more is pushed. Throws InputError if the stream cannot be read on.
  [[nodiscard]] std::optional<v1::Frame> next();

  /// Bytes that are not yet part of a frame.
  [[nodiscard]] std::size_t waiting() const { return buffer_.size() - used_; }
  [[nodiscard]] bool binary() const { return stage_ == Stage::kBinary; }

 private:
  enum class Stage : std::uint8_t { kStart, kHeader, kText, kBinary };

  bool recognise();
  bool read_header();
  [[nodiscard]] std::size_t whole_records() const;
  [[nodiscard]] std::string take_records();
  void check_line_length() const;
  std::optional<v1::Frame> next_binary();
  std::optional<v1::Frame> next_text();

  std::vector<std::string> columns_;
  v1::Dialect dialect_;
  Stage stage_ = Stage::kStart;
  std::string buffer_;
  std::size_t used_ = 0;  // Of the buffer, in a binary stream.
  std::string header_;
  std::optional<CsvSniffer> sniffer_;
  JsonRecords json_;
  TimeTracker tracker_;
  std::deque<v1::Text> ready_;
  std::uint64_t line_ = 1;
  bool format_guessed_ = false;
  bool opened_ = false;
  bool closed_ = false;
  bool lone_returns_ = false;  // Lines end in a carriage return alone.
};

/// The frames of a whole file. A text is one frame, unless TimeTracker has to cut it.
[[nodiscard]] std::vector<v1::Frame> frames_of(std::string_view bytes,
                                               std::vector<std::string> columns,
                                               const v1::Dialect& dialect);

}  // namespace tauline::formats
