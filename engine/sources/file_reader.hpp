#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/splitter.hpp"
#include "sources/decompressor.hpp"
#include "sources/source.hpp"
#include "util/file.hpp"

namespace tauline::sources {

/// Cuts one open file, compressed or not, into frames.
class FileReader {
 public:
  static constexpr std::chrono::milliseconds kPollInterval{50};

  /// If `growing`, the file ends only at close(), and is watched for being overwritten.
  FileReader(File file, formats::Splitter splitter, bool growing, Control& control);

  /// Empty at the end; when a growing file has no more for now; and once stopped.
  [[nodiscard]] std::optional<v1::Frame> next();
  /// What has been read is all there is, so a last line needs no line break.
  void close();

  [[nodiscard]] bool closed() const { return closed_; }
  /// Whether the file no longer holds what was read from it. No more is read then.
  [[nodiscard]] bool overwritten() const { return overwritten_; }
  [[nodiscard]] std::uint64_t bytes_read() const { return offset_; }
  [[nodiscard]] const File& file() const { return file_; }
  /// A splitter for the next file of the same log, which may lack the header.
  [[nodiscard]] formats::Splitter next_splitter() const;

 private:
  /// Returns false if there is nothing to read.
  bool feed();
  /// Checks that the bytes before these are still the ones that were read.
  bool follows_last_read(std::string_view bytes);

  File file_;
  formats::Splitter splitter_;
  bool growing_;
  Control* control_;
  std::unique_ptr<Decompressor> decompressor_;
  std::vector<char> raw_;
  std::vector<char> plain_;
  std::string_view compressed_;
  std::string last_read_;
  std::uint64_t offset_ = 0;
  bool closed_ = false;
  bool overwritten_ = false;
};

}  // namespace tauline::sources
