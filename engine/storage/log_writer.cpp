#include "storage/log_writer.hpp"

#include <fcntl.h>

#include "storage/log_reader.hpp"

namespace tauline::storage {

LogWriter::LogWriter(std::filesystem::path folder, std::uint64_t position,
                     std::uint64_t segment_bytes)
    : folder_(std::move(folder)),
      segment_bytes_(segment_bytes),
      position_(position),
      mark_(synced_mark_path(folder_), O_WRONLY | O_CREAT),
      synced_(position) {
  start_segment();
  // A mark from before a recovery may be past the position.
  write_synced_mark(mark_, position);
  mark_.sync();
}

void LogWriter::start_segment() {
  if (segment_) sync();
  // A file appears whole or not at all. One that this replaces has no entries.
  const std::filesystem::path path = segment_path(folder_, position_);
  const File draft(folder_ / "log.part", O_WRONLY | O_CREAT | O_TRUNC);
  draft.write(first_line(kLogFile));
  draft.sync();
  std::filesystem::rename(draft.path(), path);
  sync_folder_of(path);
  auto segment = std::make_shared<const File>(path, O_WRONLY | O_APPEND);
  size_ = segment->size();
  const std::scoped_lock lock(mutex_);
  segment_ = std::move(segment);
}

std::size_t LogWriter::append(const v1::Frame& frame) {
  if (size_ >= segment_bytes_) start_segment();
  bytes_.clear();
  append_block(frame, position_, bytes_);
  try {
    segment_->write(bytes_);
  } catch (const std::system_error&) {
    segment_->truncate(size_);
    throw;
  }
  size_ += bytes_.size();
  const std::scoped_lock lock(mutex_);
  ++position_;
  return bytes_.size();
}

std::uint64_t LogWriter::sync() {
  const std::scoped_lock syncing(sync_mutex_);
  // After a failed sync the kernel may have dropped the pages, and a second one would succeed.
  if (failure_) std::rethrow_exception(failure_);
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const File> segment = segment_;
  const std::uint64_t position = position_;
  lock.unlock();
  if (position == synced_) return synced_;
  try {
    segment->sync();
    write_synced_mark(mark_, position);
  } catch (const std::system_error&) {
    failure_ = std::current_exception();
    throw;
  }
  return synced_ = position;
}

}  // namespace tauline::storage
