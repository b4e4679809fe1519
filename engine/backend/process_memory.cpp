#include "backend/process_memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

namespace tauline::backend {
namespace {

std::uint64_t page_bytes() { return static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE)); }

/// The least number in a file of this name, in the group and in those above it. In a container the
/// group's own folder may be mounted as the root.
std::uint64_t least_in_cgroup(const std::filesystem::path& root, std::filesystem::path group,
                              const char* name) {
  std::uint64_t least = UINT64_MAX;
  for (;; group = group.parent_path()) {
    if (std::uint64_t limit = 0; std::ifstream(root / group / name) >> limit)
      least = std::min(least, limit);
    if (group.empty()) return least;
  }
}

std::uint64_t cgroup_limit() {
  std::uint64_t least = UINT64_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::string group = line.substr(line.find('/') + 1);
    if (line.starts_with("0::")) {
      for (const char* name : {"memory.max", "memory.high"})
        least = std::min(least, least_in_cgroup("/sys/fs/cgroup", group, name));
    } else if (line.contains(":memory:")) {
      least =
          std::min(least, least_in_cgroup("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
  }
  return least;
}

std::uint64_t soft_limit(int resource) {
  rlimit limit{};
  return ::getrlimit(resource, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

}  // namespace

MemoryUse memory_use() {
  MemoryUse pages;
  std::uint64_t of_files = 0;
  std::uint64_t unused = 0;
  std::ifstream("/proc/self/statm") >> pages.mapped >> pages.resident >> of_files >> unused >>
      unused >> pages.data;
  return {(pages.resident - std::min(of_files, pages.resident)) * page_bytes(),
          pages.mapped * page_bytes(), pages.data * page_bytes()};
}

MemoryUse memory_limits() {
  const auto machine = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * page_bytes();
  return {std::min(machine, cgroup_limit()), soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA)};
}

}  // namespace tauline::backend
