#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tauline::server {

inline constexpr std::string_view kDefaultIngest = "127.0.0.1:7411";
inline constexpr std::string_view kDefaultSnapshots = "127.0.0.1:7412";

struct Address {
  /// Reads "HOST:PORT" or "[IPv6]:PORT". ":PORT" and "PORT" are on loopback. Throws
  /// std::invalid_argument.
  static Address parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  std::string host;
  std::uint16_t port = 0;
};

}  // namespace tauline::server
