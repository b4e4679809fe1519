#include "sources/external_sorter.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <functional>

namespace tauline::sources {
namespace {

constexpr std::size_t kRunBufferBytes = 64U << 10U;

}  // namespace

ExternalSorter::Header ExternalSorter::header_at(const std::string& bytes, std::size_t place) {
  Header header{};
  std::memcpy(&header, &bytes[place], sizeof header);
  return header;
}

void ExternalSorter::add(std::int64_t key, std::string_view item) {
  // Sorting needs the items twice over.
  if ((2 * (items_.size() + item.size())) + (entries_.size() * sizeof(Entry)) > memory_)
    end_run(false);
  entries_.push_back({key, items_.size()});
  const Header header{key, item.size()};
  items_.append(reinterpret_cast<const char*>(&header), sizeof header).append(item);
}

void ExternalSorter::end_run(bool last) {
  std::ranges::sort(entries_);
  std::string sorted;
  sorted.reserve(items_.size());
  for (const Entry& entry : entries_)
    sorted.append(items_, entry.place, sizeof(Header) + header_at(items_, entry.place).size);
  entries_.clear();
  items_.clear();
  if (last) return runs_.push_back({0, 0, std::move(sorted)});
  if (file_.descriptor() < 0)
    file_ = File(std::filesystem::temp_directory_path(), O_RDWR | O_TMPFILE);
  const std::uint64_t offset = file_.size();
  file_.write(sorted);
  runs_.push_back({offset, offset + sorted.size(), {}});
}

std::string_view ExternalSorter::peek(SortedRun& run, std::size_t size) {
  if (run.buffer.size() - run.used < size && run.offset < run.end) {
    run.buffer.erase(0, std::exchange(run.used, 0));
    const std::size_t kept = run.buffer.size();
    run.buffer.resize(kept + std::min(std::max(size, kRunBufferBytes), run.end - run.offset));
    file_.seek(run.offset);
    run.offset += file_.read(std::span(run.buffer).subspan(kept));
  }
  return std::string_view(run.buffer).substr(run.used, size);
}

void ExternalSorter::queue_first_of(std::size_t run) {
  if (peek(runs_[run], sizeof(Header)).empty()) return;
  entries_.push_back({header_at(runs_[run].buffer, runs_[run].used).key, run});
  std::ranges::push_heap(entries_, std::greater());
}

std::optional<std::string_view> ExternalSorter::next() {
  if (!std::exchange(merging_, true)) {
    end_run(true);
    items_.shrink_to_fit();
    for (std::size_t run = 0; run < runs_.size(); ++run) queue_first_of(run);
  }
  // Only now, as it may move the buffer that the last item viewed.
  if (last_read_) queue_first_of(*std::exchange(last_read_, std::nullopt));
  if (entries_.empty()) return std::nullopt;
  std::ranges::pop_heap(entries_, std::greater());
  last_read_ = entries_.back().place;
  entries_.pop_back();
  SortedRun& run = runs_[*last_read_];
  const std::string_view bytes = peek(run, sizeof(Header) + header_at(run.buffer, run.used).size);
  run.used += bytes.size();
  return bytes.substr(sizeof(Header));
}

}  // namespace tauline::sources
