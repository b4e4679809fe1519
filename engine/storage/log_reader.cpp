#include "storage/log_reader.hpp"

#include <fmt/format.h>
#include <google/protobuf/wrappers.pb.h>

#include <algorithm>
#include <charconv>

#include "tauline/error.hpp"

namespace tauline::storage {
namespace {

namespace fs = std::filesystem;

std::uint64_t read_synced_mark(const fs::path& folder) try {
  BlockReader reader(synced_mark_path(folder), kSyncedFile, 0);
  google::protobuf::UInt64Value entries;
  if (reader.next() == BlockReader::Result::kBlock) reader.parse(entries);
  return entries.value();
} catch (const std::runtime_error&) {
  return 0;
}

}  // namespace

fs::path synced_mark_path(const fs::path& folder) { return folder / "synced"; }

void write_synced_mark(const File& file, std::uint64_t entries) {
  google::protobuf::UInt64Value value;
  value.set_value(entries);
  std::string bytes = first_line(kSyncedFile);
  append_block(value, 0, bytes);
  file.seek(0);
  file.write(bytes);
}

fs::path segment_path(const fs::path& folder, std::uint64_t first_entry) {
  return folder / fmt::format("{:020}.log", first_entry);
}

std::vector<Segment> list_segments(const fs::path& folder) {
  std::vector<Segment> segments;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    std::uint64_t first = 0;
    std::from_chars(name.data(), name.data() + name.size(), first);
    if (segment_path(folder, first).filename() == name) segments.push_back({first, entry.path()});
  }
  std::ranges::sort(segments, {}, &Segment::first_entry);
  return segments;
}

// The mark is read first: beside a running server, the files then hold at least what it says.
LogReader::LogReader(const fs::path& folder) : synced_(read_synced_mark(folder)) {
  segments_ = list_segments(folder);
}

bool LogReader::next() {
  using Result = BlockReader::Result;
  while (blocks_ || next_segment_ < segments_.size()) {
    if (!blocks_) {
      const Segment& segment = segments_[next_segment_++];
      if (segment.first_entry < position_) {
        throw InputError(fmt::format("{} overlaps the file before it", segment.path.string()));
      }
      position_ = segment.first_entry;
      blocks_.emplace(segment.path, kLogFile, segment.first_entry);
    }
    const Result result = blocks_->next();
    position_ = blocks_->number();
    if (result == Result::kBlock) return true;
    if (result != Result::kEnd) {
      const bool was_synced = position_ < synced_;
      if (next_segment_ < segments_.size() || (was_synced && result == Result::kDamaged)) {
        throw InputError(fmt::format("{} is damaged at byte {} (entry {}); nothing was changed. "
                                     "docs/storage.md says how to "
                                     "go on",
                                     blocks_->path().string(), blocks_->offset(), position_),
                         InputError::Code::kDamaged);
      }
      torn_tail_ = {blocks_->path(), blocks_->offset()};
    }
    blocks_.reset();
  }
  return false;
}

v1::Frame LogReader::frame() const {
  v1::Frame frame;
  if (blocks_) blocks_->parse(frame);
  return frame;
}

}  // namespace tauline::storage
