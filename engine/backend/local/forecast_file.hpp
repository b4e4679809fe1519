#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tauline/v1/state.pb.h"
#include "util/file.hpp"

namespace tauline::backend {

/// A server's `--forecasts`: a regular file, which may be rotated at any time, or a stream such as
/// a pipe. No call waits long for a stream's reader. For one thread.
class ForecastFile {
 public:
  /// `path` is "-" for standard output. `header` starts each file.
  ForecastFile(std::filesystem::path path, std::string header)
      : path_(std::move(path)), header_(std::move(header)) {}

  /// Where an earlier run has left off.
  struct End {
    std::filesystem::path path;  ///< Another name, if the file has been rotated.
    std::uint64_t lines;         ///< As in ForecastPosition.
    std::uint64_t size;          ///< Up to the last line break.
  };
  /// Finds the regular file that was written to `position` or beyond.
  [[nodiscard]] std::optional<End> find_end(const v1::ForecastPosition& position) const;

  /// Does nothing if the path is a named pipe that has no reader yet.
  void open(bool truncate);
  /// Opens the path again if its file was moved or removed, and writes the header if it is due.
  /// Returns false if a stream has no reader, or no room for the header.
  bool prepare();
  /// Writes some of the lines, after prepare(). Returns the bytes written; 0 if the reader stalls.
  std::size_t write_some(std::string_view lines);

  /// Fills in all but the lines.
  void describe(v1::ForecastPosition& position) const;
  /// Null for a stream. Any thread may sync the file.
  [[nodiscard]] std::shared_ptr<const File> regular_file() const {
    return regular_ ? file_ : nullptr;
  }

 private:
  void open_regular(bool truncate);
  void follow_path();

  std::filesystem::path path_;
  std::string header_;
  std::string_view unwritten_header_;
  std::shared_ptr<const File> file_;
  bool regular_ = false;
};

}  // namespace tauline::backend
