#include "server/address.hpp"

#include <fmt/format.h>

#include <charconv>
#include <stdexcept>

#include "util/text.hpp"

namespace tauline::server {

Address Address::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view host = colon == std::string_view::npos ? "" : text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  Address address{std::string(host.empty() ? "127.0.0.1" : host)};
  const std::string_view port = text.substr(colon + 1);
  const auto [end, error] = std::from_chars(port.begin(), port.end(), address.port);
  if (error != std::errc() || end != port.end()) {
    throw std::invalid_argument(in_quotes(text) + " is not HOST:PORT with a port up to 65535");
  }
  return address;
}

std::string Address::text() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

}  // namespace tauline::server
