#include "server/http_session.hpp"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <boost/url/parse.hpp>

#include "formats/limits.hpp"
#include "server/subscriber_session.hpp"
#include "sources/decompressor.hpp"
#include "tauline/error.hpp"
#include "util/text.hpp"

namespace tauline::server {
namespace {

namespace http = boost::beast::http;
using Parser = http::request_parser<http::string_body>;

constexpr std::uint32_t kMaxHeaderBytes = 16U << 10U;
// For each of: waiting for a request, reading its body, and writing the response.
constexpr std::chrono::seconds kRequestTimeout(30);
constexpr std::chrono::seconds kLingerAfterRefusal(1);

/// A name that someone else's DNS could point at this machine is not loopback.
bool names_loopback(std::string_view host) {
  const auto authority = boost::urls::parse_authority(host);
  if (!authority) return false;
  const std::string name = authority->host_address();
  ErrorCode error;
  const asio::ip::address address = asio::ip::make_address(name, error);
  return error ? same_ignoring_case(name, "localhost") : address.is_loopback();
}

/// Says why a browser must not make this request; empty if it may.
std::string objection_to(const http::request_header<>& header, const Security& security) {
  const std::string_view host = header[http::field::host];
  if (security.token.empty() && !names_loopback(host))
    return "the Host header must name a loopback address or localhost";
  const bool foreign_origin =
      header.count(http::field::origin) > 0 &&
      std::string_view(header[http::field::origin]) !=
          fmt::format("{}://{}", security.certificate.empty() ? "http" : "https", host);
  // A page's images and scripts come without an Origin, but with this.
  const std::string_view site = header["Sec-Fetch-Site"];
  const bool foreign_site = !site.empty() && site != "same-origin" && site != "none";
  return foreign_origin || foreign_site ? "pages of other origins may not use this server" : "";
}

/// From Bearer, Token (InfluxDB 2) or the password of Basic (InfluxDB 1, and browsers).
std::string token_in(const http::request_header<>& header) {
  const std::string_view value = header[http::field::authorization];
  const std::size_t space = std::min(value.find(' '), value.size());
  std::string offered(trimmed(value.substr(space)));
  if (!same_ignoring_case(value.substr(0, space), "Basic")) return offered;
  std::string user_and_password;
  absl::Base64Unescape(offered, &user_and_password);
  return user_and_password.substr(user_and_password.find(':') + 1);
}

std::string decompressed(std::string body) {
  const auto decompressor = sources::Decompressor::for_start(body);
  if (!decompressor) return body;
  std::string plain;
  std::vector<char> room(formats::kReadBytes);
  std::string_view rest = body;
  for (std::size_t count = 1; count > 0 || !rest.empty(); plain.append(room.data(), count)) {
    count = decompressor->run(rest, room);
    if (plain.size() + count <= formats::kMaxFrameBytes) continue;
    throw InputError(
        fmt::format("the body unpacks past the limit of {} bytes", formats::kMaxFrameBytes),
        InputError::Code::kTooLarge);
  }
  if (!decompressor->at_boundary()) throw InputError("the compressed body is cut short");
  return plain;
}

class HttpSession : public Session, public std::enable_shared_from_this<HttpSession> {
 public:
  HttpSession(Stream connection, std::span<HttpApi* const> apis, const Security& security)
      : Session(std::move(connection)),
        apis_(apis),
        security_(&security),
        deadline_(socket().get_executor()) {}

  Task run() override {
    for (bool open = true; open && !draining_;) open = co_await exchange();
    deadline_.cancel();
  }

  void drain() override {
    draining_ = true;
    ErrorCode ignored;
    if (idle_) socket().cancel(ignored);
  }

 private:
  void allow(std::chrono::seconds time) {
    deadline_.expires_after(time);
    deadline_.async_wait([self = shared_from_this()](ErrorCode cancelled) {
      if (!cancelled) self->abort();
    });
  }

  /// One request and its response. Returns whether the connection stays open.
  asio::awaitable<bool> exchange() {
    Parser parser;
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(formats::kMaxFrameBytes);
    std::optional<HttpResponse> refusal = co_await read(parser);
    if (refusal) {
      if (refusal->status != 0) co_await refuse(*std::move(refusal));
      co_return false;
    }
    deadline_.cancel();
    HttpResponse response = co_await answer(parser.get());
    if (response.event) {
      co_await write_events(std::move(response));
      co_return false;
    }
    const bool keep_alive =
        parser.get().keep_alive() && !draining_ && parser.get().method() != http::verb::head;
    const bool written = co_await write(std::move(response), keep_alive);
    co_return written&& keep_alive;
  }

  /// Returns a refusal if the request is not to be answered; its status is 0 if nobody is there.
  asio::awaitable<std::optional<HttpResponse>> read(Parser& parser) {
    allow(kRequestTimeout);
    idle_ = true;
    ErrorCode error =
        std::get<0>(co_await http::async_read_header(stream(), buffer_, parser, kNoThrow));
    idle_ = false;
    if (!error) {
      const std::string objection = objection_to(parser.get(), *security_);
      if (!objection.empty()) co_return HttpResponse::error(403, objection);
      if (!security_->token.empty() && !security_->admits(token_in(parser.get()))) {
        HttpResponse response =
            HttpResponse::error(401, "send the header Authorization: Bearer TOKEN");
        response.headers["WWW-Authenticate"] = "Basic realm=tauline";
        co_return response;
      }
      allow(kRequestTimeout);
      if (parser.get().count(http::field::expect) > 0) {
        constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
        co_await asio::async_write(stream(), asio::buffer(kContinue), kNoThrow);
      }
      // Beast reads no more at a time than the buffer already has room for.
      if (parser.content_length().value_or(0) > kMaxHeaderBytes)
        buffer_.reserve(formats::kReadBytes);
      if (!parser.is_done())
        error = std::get<0>(co_await http::async_read(stream(), buffer_, parser, kNoThrow));
    }
    if (!error) co_return std::nullopt;
    if (error == http::error::body_limit) {
      co_return HttpResponse::error(
          413, fmt::format("the body is past the limit of {} bytes", formats::kMaxFrameBytes));
    }
    const bool gone = error == http::error::end_of_stream ||
                      error.category() != make_error_code(http::error::bad_method).category();
    co_return HttpResponse::error(gone ? 0 : 400,
                                  "this is not an HTTP request: " + error.message());
  }

  asio::awaitable<HttpResponse> answer(http::request<http::string_body>& message) {
    const auto url = boost::urls::parse_origin_form(message.target());
    if (!url) co_return HttpResponse::error(400, "the path or query is not percent-encoded");
    HttpRequest request;
    request.method = message.method_string();
    request.path = url->path();
    // Forms and most clients write a space as a plus.
    const boost::urls::encoding_opts form(true);
    for (const auto& parameter : url->encoded_params()) {
      if (!parameter.key.empty())
        request.query[parameter.key.decode(form)] = parameter.value.decode(form);
    }
    request.content_type = message[http::field::content_type];
    request.accept = message[http::field::accept];
    try {
      api_ = &HttpApi::choose(apis_, request);
      request.body = decompressed(std::move(message.body()));
    } catch (const InputError& error) {
      co_return HttpResponse::error(error);
    }
    ErrorCode ignored;
    request.peer = address_of(socket().remote_endpoint(ignored)).text();
    co_return co_await api_->answer(request);
  }

  asio::awaitable<bool> write(HttpResponse response, bool keep_alive) {
    http::response<http::string_body> message;
    message.result(response.status);
    message.set(http::field::content_type, response.content_type);
    message.set(http::field::cache_control, "no-store");
    message.set("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : response.headers) message.set(name, value);
    message.keep_alive(keep_alive);
    message.body() = std::move(response.body);
    // A stream has no length: it ends with the connection.
    if (!response.event) message.prepare_payload();
    allow(kRequestTimeout);
    const auto [error, size] = co_await http::async_write(stream(), message, kNoThrow);
    co_return !error;
  }

  /// Reads on for a moment, as closing with input unread would reset the connection.
  Task refuse(HttpResponse response) {
    co_await write(std::move(response), false);
    ErrorCode error;
    socket().shutdown(Tcp::socket::shutdown_send, error);
    allow(kLingerAfterRefusal);
    std::vector<char> unread(formats::kReadBytes);
    while (!error)
      error = std::get<0>(co_await socket().async_read_some(asio::buffer(unread), kNoThrow));
  }

  Task write_events(HttpResponse response) {
    limit_unsent_bytes(socket());
    const auto event = response.event;
    Publisher::Subscription subscription(api_->publisher());
    for (bool open = co_await write(std::move(response), false); open;) {
      deadline_.cancel();
      const auto publication = co_await subscription.next();
      if (!publication) break;
      const auto spell = [&] { return event(*publication->report); };
      const std::string text = co_await api_->render(spell);
      allow(kRequestTimeout);
      open = !std::get<0>(co_await asio::async_write(stream(), asio::buffer(text), kNoThrow));
    }
  }

  std::span<HttpApi* const> apis_;
  HttpApi* api_ = nullptr;  // Of the request in hand.
  const Security* security_;
  asio::steady_timer deadline_;
  boost::beast::flat_buffer buffer_;
  bool idle_ = false;
  bool draining_ = false;
};

}  // namespace

std::shared_ptr<Session> make_http_session(Stream stream, std::span<HttpApi* const> apis,
                                           const Security& security) {
  return std::make_shared<HttpSession>(std::move(stream), apis, security);
}

}  // namespace tauline::server
