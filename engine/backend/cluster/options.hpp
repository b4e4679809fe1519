#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tauline::cluster {

inline constexpr std::uint32_t kDefaultPartitions = 16;
inline constexpr std::uint32_t kMostPartitions = 256;
inline constexpr std::uint32_t kDefaultReplicas = 3;
inline constexpr std::uint64_t kDefaultBacklog = 256'000'000;

struct BrokerOptions {
  std::vector<std::string> urls;  ///< Empty for no cluster.
  // Paths of files; each may be empty.
  std::string credentials;
  std::string authority;
  std::string certificate;
  std::string private_key;
};

struct ClusterOptions {
  BrokerOptions broker;
  std::string name;  ///< Must be filled in before a cluster is opened.
  // The first worker fixes these; what is given later must agree.
  std::optional<std::uint32_t> partitions;
  std::optional<std::uint32_t> replicas;
  std::optional<std::uint64_t> backlog;
  bool spread = false;
};

}  // namespace tauline::cluster
