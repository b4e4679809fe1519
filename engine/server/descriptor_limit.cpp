#include "server/descriptor_limit.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <filesystem>

#include "util/log.hpp"

namespace tauline::server {
namespace {

constexpr std::size_t kMaxConnections = 1024;
constexpr std::size_t kSpareDescriptors = 8;
constexpr std::size_t kDescriptorsOfModel = 16;
// A connection to the broker for each of up to 256 partitions.
constexpr std::size_t kDescriptorsOfWorker = 320;

std::size_t open_descriptors() {
  std::error_code ignored;
  return static_cast<std::size_t>(
      std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd", ignored)));
}

}  // namespace

std::size_t connections_per_listener(const ServerOptions& options) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  if (const rlimit raised{limit.rlim_max, limit.rlim_max}; ::setrlimit(RLIMIT_NOFILE, &raised) == 0)
    limit = raised;
  std::size_t reserved = open_descriptors() + kSpareDescriptors;
  for (const ServedModel& model : options.models)
    reserved += model.cluster.broker.urls.empty() ? kDescriptorsOfModel : kDescriptorsOfWorker;
  const std::size_t listeners = (2 * options.models.size()) + (options.http ? 1 : 0);
  const std::size_t free = limit.rlim_cur - std::min(reserved, limit.rlim_cur * 7 / 8);
  const std::size_t each = std::clamp<std::size_t>(free / listeners, 1, kMaxConnections);
  if (each < kMaxConnections) {
    log_line("only {} files may be open, so each address takes {} connections at once",
             limit.rlim_cur, each);
  }
  return each;
}

}  // namespace tauline::server
