#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string_view>
#include <utility>

namespace tauline {

/// An open file. Every failure throws std::system_error, naming the path.
class File {
 public:
  File() = default;
  /// `flags` are those of open(2).
  File(std::filesystem::path path, int flags);
  /// Shares one of the process's own streams.
  File(int descriptor, std::filesystem::path name);
  /// One in memory that holds these bytes, and is read from its start.
  static File of(std::string_view bytes, std::filesystem::path name);
  File(File&& other) noexcept { swap(other); }
  File& operator=(File&& other) noexcept {
    swap(other);
    return *this;
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] struct stat status() const;
  [[nodiscard]] std::uint64_t size() const;
  /// Nanoseconds since 1970.
  [[nodiscard]] std::int64_t modified() const;
  /// Takes an advisory lock until the file is closed. Returns false if another holds it.
  [[nodiscard]] bool try_lock() const;

  /// Returns what one read gives: 0 only at the end.
  [[nodiscard]] std::size_t read_some(std::span<char> room) const;
  /// Fills `room` unless the file ends first.
  [[nodiscard]] std::size_t read(std::span<char> room) const;
  void write(std::string_view bytes) const;
  void seek(std::uint64_t offset) const;
  void truncate(std::uint64_t size) const;
  /// Returns once what was written is on the disk.
  void sync() const;

 private:
  void swap(File& other) noexcept {
    std::swap(path_, other.path_);
    std::swap(descriptor_, other.descriptor_);
  }
  void check(std::int64_t result, const char* action) const;

  std::filesystem::path path_;
  int descriptor_ = -1;
};

/// Makes the creation, renaming or removal of `path` last through a loss of power.
void sync_folder_of(const std::filesystem::path& path);

/// The absolute path that writing to `path` would reach, even through a link to a file that does
/// not exist yet.
[[nodiscard]] std::filesystem::path resolved(const std::filesystem::path& path);

/// Replaces the file that `path` leads to, at once and durably, or leaves it as it was. The file
/// keeps its mode and, if that is permitted, its owner. `write` fills a draft beside it.
void replace_file(const std::filesystem::path& path, const std::function<void(const File&)>& write);
/// Removes the drafts that a crash in replace_file() has left.
void remove_drafts_of(const std::filesystem::path& path);

}  // namespace tauline
