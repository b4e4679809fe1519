#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tauline {

/// Finds the frequent items of a stream in fixed memory (Misra and Gries). A count is never too
/// high, and it grows for any item that makes up more than 1/kCounters of the stream.
class FrequentItems {
 public:
  static constexpr std::size_t kCounters = 128;

  [[nodiscard]] std::uint64_t count(std::uint64_t item) const {
    const auto found = std::ranges::find(counters_, item, &Counter::item);
    return found == counters_.end() ? 0 : found->count;
  }

  void add(std::uint64_t item) {
    if (const auto found = std::ranges::find(counters_, item, &Counter::item);
        found != counters_.end()) {
      ++found->count;
    } else if (counters_.size() < kCounters) {
      counters_.push_back({item, 1});
    } else {
      for (Counter& counter : counters_) --counter.count;
      std::erase_if(counters_, [](const Counter& counter) { return counter.count == 0; });
    }
  }

  void erase(std::uint64_t item) {
    std::erase_if(counters_, [item](const Counter& counter) { return counter.item == item; });
  }

  void serialize(auto& archive) { archive(counters_); }

 private:
  struct Counter {
    std::uint64_t item;
    std::uint64_t count;
    void serialize(auto& archive) { archive(item, count); }
  };

  std::vector<Counter> counters_;
};

}  // namespace tauline
