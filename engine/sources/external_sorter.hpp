#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "util/file.hpp"

namespace tauline::sources {

/// Sorts byte strings by an integer key, and keeps the order of those with equal keys. What does
/// not fit the memory goes to an unnamed file in the temporary folder, in sorted runs that are
/// merged.
class ExternalSorter {
 public:
  explicit ExternalSorter(std::size_t memory) : memory_(memory) {}

  void add(std::int64_t key, std::string_view item);
  /// The items in order; each lasts until the next call. Nothing may be added after the first.
  [[nodiscard]] std::optional<std::string_view> next();

 private:
  struct Header {
    std::int64_t key;
    std::uint64_t size;
  };
  /// An item in memory, or the first one left of a run.
  struct Entry {
    std::int64_t key;
    std::size_t place;
    auto operator<=>(const Entry&) const = default;
  };
  struct SortedRun {
    std::uint64_t offset;  // What is still in the file.
    std::uint64_t end;
    std::string buffer;
    std::size_t used = 0;
  };

  static Header header_at(const std::string& bytes, std::size_t place);
  /// Moves the items in memory to a new run, which stays in memory if it is the last.
  void end_run(bool last);
  std::string_view peek(SortedRun& run, std::size_t size);
  void queue_first_of(std::size_t run);

  std::size_t memory_;
  std::string items_;           // Each after its header.
  std::vector<Entry> entries_;  // While merging, a heap with one for each run.
  std::vector<SortedRun> runs_;
  File file_;
  bool merging_ = false;
  std::optional<std::size_t> last_read_;
};

}  // namespace tauline::sources
