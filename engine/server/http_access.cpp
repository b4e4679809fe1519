#include "server/http_access.hpp"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <array>
#include <boost/url/parse.hpp>

#include "util/text.hpp"

namespace tauline::server {
namespace {

using RequestHeader = boost::beast::http::request_header<>;

/// A name that someone else's DNS could point at this machine is not loopback.
bool names_loopback(std::string_view host) {
  const auto authority = boost::urls::parse_authority(host);
  if (!authority) return false;
  const std::string name = authority->host_address();
  ErrorCode error;
  const asio::ip::address address = asio::ip::make_address(name, error);
  return error ? same_ignoring_case(name, "localhost") : address.is_loopback();
}

/// A page can set these too, on requests to its own origin.
bool has_forwarding_header(const RequestHeader& header) {
  constexpr std::array kNames = {"Forwarded", "X-Forwarded-For", "X-Forwarded-Host",
                                 "X-Forwarded-Proto", "X-Real-IP"};
  return std::ranges::any_of(kNames, [&](const char* name) { return header.count(name) > 0; });
}

/// Whether the request has a mark of a proxy that no page can make a browser send.
bool was_relayed(const RequestHeader& header) {
  return header.version() == 10 || header.count("Via") > 0 ||
         (same_ignoring_case(header["Connection"], "close") && has_forwarding_header(header));
}

bool seems_proxied(const RequestHeader& header) {
  return was_relayed(header) || has_forwarding_header(header);
}

/// Whether a page could have sent this after pointing its own DNS name at this machine. Such a page
/// has no certificate for the server or its proxy, so it is on plain HTTP.
bool may_be_rebound(const RequestHeader& header) {
  if (names_loopback(header["Host"])) return false;
  if (header.count("Origin") > 0) return !header["Origin"].starts_with("https://");
  // Browsers send this only over HTTPS or to loopback, and pages cannot set it.
  if (header.count("Sec-Fetch-Site") > 0) return !seems_proxied(header);
  // Browsers always send Accept-Language.
  return !was_relayed(header) || header.count("Accept-Language") > 0;
}

bool is_own_origin(std::string_view origin, const RequestHeader& header, bool tls) {
  const bool https = origin.starts_with("https://");
  if (!https && (tls || !origin.starts_with("http://"))) return false;
  const std::string_view authority = origin.substr(origin.find("//") + 2);
  // Another origin's page cannot set X-Forwarded-Host without a preflight, which is refused.
  const std::array<std::string_view, 2> hosts{header["Host"], header["X-Forwarded-Host"]};
  // nginx's $host has no port.
  const std::string_view name =
      https && seems_proxied(header) ? authority.substr(0, authority.rfind(':')) : authority;
  return std::ranges::any_of(hosts, [&](std::string_view host) {
    return !host.empty() && (same_ignoring_case(authority, host) || same_ignoring_case(name, host));
  });
}

bool is_from_another_site(const RequestHeader& header, bool tls) {
  const std::string_view site = header["Sec-Fetch-Site"];
  if (!site.empty() && site != "same-origin" && site != "none") {
    // Following a link changes nothing, and shows the linking page nothing.
    return header.method() != boost::beast::http::verb::get ||
           header["Sec-Fetch-Mode"] != "navigate" || header["Sec-Fetch-Dest"] != "document";
  }
  // The browser knows best, where a proxy may have replaced the Host.
  if (header.count("Origin") == 0 || (site == "same-origin" && seems_proxied(header))) return false;
  return !is_own_origin(header["Origin"], header, tls);
}

bool has_token(const RequestHeader& header, const HttpRequest& request, const Security& security) {
  const std::string_view value = header["Authorization"];
  const std::size_t space = std::min(value.find(' '), value.size());
  std::string offered(trimmed(value.substr(space)));
  if (same_ignoring_case(value.substr(0, space), "Basic"))
    absl::Base64Unescape(std::string(offered), &offered);
  // InfluxDB 1 takes user:password after Basic or Token, or the parameters u and p.
  return security.admits(offered) || security.admits(offered.substr(offered.find(':') + 1)) ||
         (is_influx_path(request.path) && request.query.contains("p") &&
          security.admits(request.query.at("p")));
}

}  // namespace

std::optional<HttpResponse> access_refusal(const RequestHeader& header, const HttpRequest& request,
                                           const Security& security) {
  if (security.token.empty() && may_be_rebound(header)) {
    return HttpResponse::failure(403,
                                 "the Host header must name a loopback address or localhost, "
                                 "unless the server has a token or is behind an HTTPS proxy");
  }
  if (is_from_another_site(header, !security.certificate.empty()))
    return HttpResponse::failure(403, "pages of other origins may not use this server");
  if (!security.token.empty() && !has_token(header, request, security))
    return HttpResponse::failure(401, "send the header Authorization: Bearer TOKEN");
  return std::nullopt;
}

}  // namespace tauline::server
