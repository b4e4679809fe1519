#include "backend/cluster/file_progress.hpp"

#include <absl/strings/escaping.h>

#include "tauline/error.hpp"

namespace tauline::cluster {
namespace {

constexpr std::size_t kMostCachedFiles = 4096;

std::string file_key(const std::string& file) { return "file." + absl::BytesToHexString(file); }

}  // namespace

FileProgress::Entry& FileProgress::load(const std::string& file) {
  Entry entry;
  if (const std::optional<KeyEntry> stored = broker_->get(bucket_, file_key(file))) {
    if (!entry.position.ParseFromString(stored->value)) {
      throw InputError("the key " + file_key(file) + " of the bucket " + bucket_ + " is damaged",
                       InputError::Code::kDamaged);
    }
    entry.revision = stored->revision;
  }
  if (cache_.size() >= kMostCachedFiles) cache_.clear();
  return cache_[file] = std::move(entry);
}

std::optional<v1::FilePosition> FileProgress::read(const std::string& file) {
  const Entry& entry = load(file);
  return entry.revision == 0 ? std::nullopt : std::optional(entry.position);
}

void FileProgress::record_start(v1::FilePosition position) {
  position.clear_end();
  replace_if(std::move(position), [](const v1::FilePosition& known, const v1::FilePosition& given) {
    return known.generation() != given.generation();
  });
}

void FileProgress::record_stored(v1::FilePosition position) {
  replace_if(std::move(position), [](const v1::FilePosition& known, const v1::FilePosition& given) {
    return known.generation() == given.generation() && known.end() < given.end();
  });
}

void FileProgress::replace_if(v1::FilePosition position, Condition condition) {
  position.clear_line_ends();
  const std::string& file = position.file();
  const auto cached = cache_.find(file);
  Entry* entry = cached != cache_.end() ? &cached->second : &load(file);
  while (entry->revision == 0 || condition(entry->position, position)) {
    const std::uint64_t expected = entry->revision;
    if (const auto revision = broker_->compare_and_swap(bucket_, file_key(file),
                                                        position.SerializeAsString(), expected)) {
      *entry = {position, *revision};
      return;
    }
    entry = &load(file);
    if (entry->revision == expected)
      throw BrokerError("NATS: the bucket " + bucket_ + " gave an entry that is out of date");
  }
}

}  // namespace tauline::cluster
