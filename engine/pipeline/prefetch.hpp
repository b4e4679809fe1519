#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "tauline/detail/shared.hpp"

namespace tauline {

/// Follows the members that serialize() names, and asks the cache for what lies some pointers away.
/// Of a list it takes the end, which is where records are added.
class Prefetcher {
 public:
  explicit Prefetcher(std::size_t depth) : depth_(depth) {}

  /// As an archive of the newest version, it is shown every member.
  [[nodiscard]] static std::uint32_t version() { return UINT32_MAX; }
  void operator()(const auto&... members) const { (visit(members), ...); }

  /// Goes through a pointer to `count` values.
  template <class Value>
  void follow(const Value* values, std::size_t count) const {
    constexpr std::size_t kLine = 64;
    constexpr std::size_t kMostBytes = 3072;
    if (depth_ > 0) return count == 0 ? void() : Prefetcher(depth_ - 1).visit(values[count - 1]);
    const char* const end = static_cast<const char*>(
        static_cast<const void*>(values + count));  // NOLINT(*-through-void)
    const std::size_t bytes = std::min(count * sizeof(Value), kMostBytes);
    for (std::size_t back = 1; back <= bytes; back += kLine) __builtin_prefetch(end - back, 0, 2);
    if (bytes > 0) __builtin_prefetch(end - bytes, 0, 2);
    std::atomic_signal_fence(
        std::memory_order_acq_rel);  // Else GCC sees no effect, and drops it all.
  }

 private:
  template <class Value>
  void visit(const Value& value) const {
    if constexpr (!std::is_trivially_copyable_v<Value> && !std::is_same_v<Value, std::string>) {
      const_cast<Value&>(value).serialize(*this);  // NOLINT(*-const-cast): it only names members.
    }
  }
  template <class Item>
  void visit(const std::vector<Item>& items) const {
    follow(items.data(), items.size());
  }
  template <class Item>
  void visit(const detail::Shared<Item>& item) const {
    follow(&*item, 1);
  }
  template <class Item>
  void visit(const std::optional<Item>& item) const {
    if (item) visit(*item);
  }

  std::size_t depth_;
};

/// At depth 0 it fetches the value itself. Each depth reads what the one before has fetched.
void prefetch(const auto& value, std::size_t depth) { Prefetcher(depth).follow(&value, 1); }

}  // namespace tauline
