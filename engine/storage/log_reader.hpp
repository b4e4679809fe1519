#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "storage/blocks.hpp"
#include "tauline/v1/ingest.pb.h"

namespace tauline::storage {

/// One file of the record log. Entries are numbered from 0 across the files.
struct Segment {
  std::uint64_t first_entry;
  std::filesystem::path path;
};

[[nodiscard]] std::filesystem::path segment_path(const std::filesystem::path& folder,
                                                 std::uint64_t first_entry);
/// Oldest first.
[[nodiscard]] std::vector<Segment> list_segments(const std::filesystem::path& folder);

/// Notes that this many entries are on the disk, so that damage to them is never taken for a write
/// that a crash interrupted. The note itself may be lost; it is only a lower bound.
void write_synced_mark(const File& file, std::uint64_t entries);
[[nodiscard]] std::filesystem::path synced_mark_path(const std::filesystem::path& folder);

/// Reads a record log from its oldest entry, checking every checksum. It changes nothing.
class LogReader {
 public:
  explicit LogReader(const std::filesystem::path& folder);

  /// Steps to the next entry. Returns false at the end, or at a torn tail. Throws InputError on any
  /// other damage.
  bool next();
  [[nodiscard]] v1::Frame frame() const;
  /// The number of the entry just read, plus one.
  [[nodiscard]] std::uint64_t position() const { return position_; }

  /// At least this many entries were once on the disk.
  [[nodiscard]] std::uint64_t synced() const { return synced_; }

  struct TornTail {
    std::filesystem::path path;
    std::uint64_t offset;
  };
  [[nodiscard]] const std::optional<TornTail>& torn_tail() const { return torn_tail_; }

 private:
  std::vector<Segment> segments_;
  std::size_t next_segment_ = 0;
  std::optional<BlockReader> blocks_;
  std::uint64_t synced_;
  std::uint64_t position_ = 0;
  std::optional<TornTail> torn_tail_;
};

}  // namespace tauline::storage
