#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "util/file.hpp"

namespace tauline::sources {

/// The files that a log has been rotated to: for app.log, names such as app.log.1, app.log.2.gz,
/// app.log-20240101 and app-2024-01-01.log. They are held open, so renaming them does no harm.
class RotatedFiles {
 public:
  explicit RotatedFiles(const std::filesystem::path& log);

  /// The newest that passes the test, and then those after it in its series. Empty if none passes.
  [[nodiscard]] std::vector<File> take_from(const std::function<bool(const File&)>& test);
  /// Those named after the log's whole name that were written to after this file, oldest first.
  [[nodiscard]] std::vector<File> take_newer_than(const File& file);

 private:
  struct Rotated {
    File file;
    std::string series;  // The name without digits and compression.
    std::string number;
    bool compressed;
    std::int64_t modified;
  };

  std::string name_;
  std::vector<Rotated> files_;  // By series, oldest first.
};

[[nodiscard]] bool same_inode(const File& a, const File& b);

}  // namespace tauline::sources
