#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tauline::server {

inline constexpr std::size_t kShortestToken = 16;
inline constexpr std::size_t kLongestToken = 256;
/// With a token, a TCP connection opens with this, the token and a line break.
inline constexpr std::string_view kTokenPrefix = "AUTH ";

struct Security {
  std::string token;  ///< Empty for none.
  // A server's, as PEM files. Empty without TLS.
  std::string certificate;
  std::string private_key;
  // A client's.
  bool tls = false;
  std::string authority;  ///< A PEM file to trust; empty for the system's.

  /// Takes the same time however much of `offered` is right.
  [[nodiscard]] bool admits(std::string_view offered) const;
};

/// Reads the file, or without one TAULINE_TOKEN. Throws std::invalid_argument on an unfit token.
[[nodiscard]] std::string read_token(const std::string& path);

}  // namespace tauline::server
