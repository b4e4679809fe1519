#pragma once

#include <cstdint>

// What Linux says about this process's memory, in bytes.
namespace tauline::backend {

struct MemoryUse {
  std::uint64_t resident = 0;  ///< Without the pages of files, which the kernel can drop.
  std::uint64_t mapped = 0;    ///< The whole address space.
  std::uint64_t data = 0;      ///< Its private, writable part.
};

[[nodiscard]] MemoryUse memory_use();
/// The machine's or the cgroup's memory, RLIMIT_AS and RLIMIT_DATA; UINT64_MAX for no limit.
[[nodiscard]] MemoryUse memory_limits();

}  // namespace tauline::backend
