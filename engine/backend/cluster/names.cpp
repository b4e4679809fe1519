#include "backend/cluster/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <cctype>
#include <stdexcept>

#include "util/text.hpp"

namespace tauline::cluster {

std::uint32_t partition_of(std::string_view key, std::uint32_t partitions) {
  boost::crc_32_type crc;
  crc.process_bytes(key.data(), key.size());
  return crc.checksum() % partitions;
}

Names::Names(const std::string& cluster) : cluster_(cluster) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (cluster.empty() || cluster.size() > 64 || !std::ranges::all_of(cluster, allowed)) {
    throw std::invalid_argument(
        fmt::format("--cluster: {} is not 1 to 64 letters, digits or _", in_quotes(cluster)));
  }
}

}  // namespace tauline::cluster
