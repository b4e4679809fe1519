#include "server/security.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <cstdlib>

#include "util/file.hpp"
#include "util/text.hpp"

namespace tauline::server {

bool Security::admits(std::string_view offered) const {
  return offered.size() == token.size() &&
         CRYPTO_memcmp(offered.data(), token.data(), token.size()) == 0;
}

std::string read_token(const std::string& path) {
  const char* const variable = std::getenv("TAULINE_TOKEN");
  if (path.empty() && variable == nullptr) return {};
  std::string text = path.empty() ? variable : std::string(2 * kLongestToken, '\0');
  if (!path.empty()) text.resize(File(path, O_RDONLY).read(text));
  const std::string_view token = trimmed(text);
  if (token.size() < kShortestToken || token.size() > kLongestToken ||
      !std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    throw std::invalid_argument(fmt::format("{}: a token is {} to {} visible ASCII characters",
                                            path.empty() ? "TAULINE_TOKEN" : path, kShortestToken,
                                            kLongestToken));
  }
  return std::string(token);
}

}  // namespace tauline::server
