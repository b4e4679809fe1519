#include "server/http_session.hpp"

#include <fmt/format.h>

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <boost/url/parse.hpp>
#include <sstream>

#include "backend/memory_budget.hpp"
#include "formats/limits.hpp"
#include "server/http_access.hpp"
#include "server/subscriber_session.hpp"
#include "sources/decompressor.hpp"
#include "util/log.hpp"

namespace tauline::server {
namespace {

namespace http = boost::beast::http;
using Parser = http::request_parser<http::string_body>;

constexpr std::uint32_t kMaxHeaderBytes = 16U << 10U;
// For each of: waiting for a request, reading its body, and writing a piece of the response.
constexpr std::chrono::seconds kRequestTimeout(30);
constexpr std::chrono::seconds kLingerAfterRefusal(1);
constexpr std::chrono::seconds kLongestWaitForMemory(5);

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

/// One connection's part of the memory that all bodies of requests and responses may take.
class BodyClaim {
 public:
  BodyClaim() = default;
  BodyClaim(const BodyClaim&) = delete;
  BodyClaim(BodyClaim&&) = delete;
  BodyClaim& operator=(const BodyClaim&) = delete;
  BodyClaim& operator=(BodyClaim&&) = delete;
  ~BodyClaim() { set(0); }

  void set(std::uint64_t bytes) { total() += bytes - std::exchange(bytes_, bytes); }
  /// Waits while other connections hold too much, and throws Unavailable if that lasts.
  Task grow_to(std::uint64_t bytes) {
    const SteadyTime deadline = std::chrono::steady_clock::now() + kLongestWaitForMemory;
    while (!fits(bytes)) {
      if (std::chrono::steady_clock::now() > deadline)
        throw Unavailable("too many large requests are under way");
      asio::steady_timer pause(co_await asio::this_coro::executor, std::chrono::milliseconds(10));
      co_await pause.async_wait(kNoThrow);
    }
    set(bytes);
  }

 private:
  [[nodiscard]] bool fits(std::uint64_t bytes) const {
    const std::uint64_t others = total() - bytes_;
    // A body is held several times over while it is decoded and applied.
    return bytes <= kMaxHeaderBytes || others == 0 ||
           others + bytes <= backend::MemoryBudget::of_process().budget() / 32;
  }

  static std::uint64_t& total() {
    thread_local std::uint64_t bytes = 0;
    return bytes;
  }

  std::uint64_t bytes_ = 0;
};

/// How a response is put on the connection.
struct Framing {
  bool keep_alive = false;
  bool head = false;
  bool may_chunk =
      false;  // HTTP/1.0 has no chunks, so a body of unknown length ends the connection.
};

class HttpSession : public Session, public std::enable_shared_from_this<HttpSession> {
 public:
  HttpSession(Stream connection, std::span<HttpApi* const> apis, const Security& security)
      : Session(std::move(connection)),
        apis_(apis),
        security_(&security),
        deadline_(socket().get_executor()) {
    limit_unsent_bytes(socket());
  }

  Task run() override {
    try {
      for (bool open = true; open;) open = co_await exchange();
    } catch (const std::bad_alloc&) {
      log_text("an HTTP connection is closed for lack of memory");
    }
    deadline_.cancel();
  }

  void drain() override {
    draining_ = true;
    ErrorCode ignored;
    if (idle_since_) socket().cancel(ignored);
  }

  [[nodiscard]] std::optional<SteadyTime> idle_since() const override { return idle_since_; }

 private:
  void allow(std::chrono::seconds time) {
    deadline_.expires_after(time);
    deadline_.async_wait([self = shared_from_this()](ErrorCode cancelled) {
      if (!cancelled) self->abort();
    });
  }

  /// One request and its response. Returns whether the connection stays open.
  asio::awaitable<bool> exchange() {
    if (draining_) co_return false;
    Parser parser;
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(formats::kMaxFrameBytes);
    HttpRequest request;
    BodyClaim claim;
    std::optional<HttpResponse> response;
    try {
      response = co_await read(parser, request, claim);
      deadline_.cancel();
      if (!response) response = co_await answer(parser.get(), request, claim);
    } catch (const InputError& error) {
      response = HttpResponse::failure(error);
    } catch (const Unavailable& error) {
      response = HttpResponse::failure(503, error.what());
    } catch (const boost::system::system_error&) {
      co_return false;  // The client is gone.
    }
    finish_response(request.path, *response);
    std::string().swap(request.body);
    claim.set(response->body.size());
    const Framing framing{parser.is_done() && parser.get().keep_alive() && !draining_,
                          parser.get().method() == http::verb::head, parser.get().version() > 10};
    const bool open = co_await write(*std::move(response), framing);
    if (!parser.is_done()) co_await linger();
    co_return open;
  }

  /// Reads up to the end of the body, unless it returns a refusal.
  asio::awaitable<std::optional<HttpResponse>> read(Parser& parser, HttpRequest& request,
                                                    BodyClaim& claim) {
    allow(kRequestTimeout);
    idle_since_ = std::chrono::steady_clock::now();
    const auto [header_error, header_size] =
        co_await http::async_read_header(stream(), buffer_, parser, kNoThrow);
    idle_since_.reset();
    const auto url = boost::urls::parse_origin_form(parser.get().target());
    if (url) request.path = url->path();
    check_read(header_error);
    if (!url) throw InputError("the path or query is not percent-encoded");
    request.query = form_values(url->encoded_query());
    if (auto refusal = access_refusal(parser.get(), request, *security_)) co_return refusal;

    co_await claim.grow_to(parser.content_length().value_or(0));
    allow(kRequestTimeout);
    if (parser.get().count(http::field::expect) > 0) {
      constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
      co_await asio::async_write(stream(), asio::buffer(kContinue), kNoThrow);
    }
    // Beast reads no more at a time than the buffer already has room for.
    if (parser.content_length().value_or(0) > kMaxHeaderBytes) buffer_.reserve(formats::kReadBytes);
    parser.eager(true);
    while (!parser.is_done()) {
      const auto [error, size] =
          co_await http::async_read_some(stream(), buffer_, parser, kNoThrow);
      check_read(error);
      if (parser.chunked()) co_await claim.grow_to(parser.get().body().size());
    }
    co_return std::nullopt;
  }

  static void check_read(ErrorCode error) {
    if (!error) return;
    if (error == http::error::body_limit) {
      throw InputError(
          fmt::format("the body is past the limit of {} bytes", formats::kMaxFrameBytes),
          InputError::Code::kTooLarge);
    }
    if (error == http::error::end_of_stream ||
        error.category() != make_error_code(http::error::bad_method).category())
      throw boost::system::system_error(error);
    throw InputError("this is not an HTTP request: " + error.message());
  }

  asio::awaitable<HttpResponse> answer(http::request<http::string_body>& message,
                                       HttpRequest& request, BodyClaim& claim) {
    request.method = message.method_string();
    request.content_type = message[http::field::content_type];
    request.accept = message[http::field::accept];
    // The standard puts the key in quotes; most clients do not.
    request.idempotency_key = message["Idempotency-Key"];
    std::erase(request.idempotency_key, '"');
    api_ = &HttpApi::choose(apis_, request);
    // The unpacked size is not known yet, so any compressed body counts as large.
    if (sources::Decompressor::for_start(message.body()))
      co_await claim.grow_to(std::max<std::uint64_t>(message.body().size(), formats::kReadBytes));
    request.body = decompressed(std::move(message.body()));
    claim.set(request.body.size());
    ErrorCode ignored;
    request.peer = address_of(socket().remote_endpoint(ignored)).text();
    co_return co_await api_->answer(request);
  }

  /// Returns whether the connection stays open.
  asio::awaitable<bool> write(HttpResponse response, Framing framing) {
    if (response.text) {
      response.body = co_await next_piece(*response.text);
      if (response.text->done()) response.text.reset();
    }
    const bool sized = !response.text && !response.events;
    // An event stream ends only with its connection.
    const bool chunked = response.text && framing.may_chunk;
    framing.keep_alive = framing.keep_alive && (sized || chunked);

    http::response<http::empty_body> head;
    head.result(response.status);
    head.set(http::field::content_type, response.content_type);
    head.set(http::field::cache_control, "no-store");
    head.set("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : response.headers) head.set(name, value);
    if (sized && response.status != 204) head.content_length(response.body.size());
    if (chunked) head.chunked(true);
    head.keep_alive(framing.keep_alive);
    if (framing.keep_alive && !framing.may_chunk) head.set(http::field::connection, "keep-alive");
    const std::string header = (std::ostringstream() << head.base()).str();

    const std::string_view content = framing.head || !sized ? std::string_view() : response.body;
    bool open = co_await send(header, content);
    if (open && !framing.head && response.text)
      open = co_await write_text(std::move(response.body), *response.text, chunked);
    if (open && !framing.head && response.events) co_await write_events(*response.events);
    co_return open&& framing.keep_alive;
  }

  asio::awaitable<bool> send(std::string_view first, std::string_view second = {}) {
    allow(kRequestTimeout);
    const std::array buffers{asio::buffer(first), asio::buffer(second)};
    const auto [error, size] = co_await asio::async_write(stream(), buffers, kNoThrow);
    deadline_.cancel();
    co_return !error;
  }

  asio::awaitable<std::string> next_piece(SnapshotText& text) {
    std::string piece;
    const auto make = [&] { piece = text.next(); };
    co_await api_->render(make);
    co_return piece;
  }

  /// Writes `piece`, and then the rest of the text.
  asio::awaitable<bool> write_text(std::string piece, SnapshotText& text, bool chunked) {
    for (;; piece = co_await next_piece(text)) {
      const std::string size = chunked ? fmt::format("{:x}\r\n", piece.size()) : "";
      if (chunked) piece += text.done() ? "\r\n0\r\n\r\n" : "\r\n";
      const Publisher::Delivery delivery(api_->publisher(), text.hold(), *this);
      const bool open = co_await send(size, piece);
      if (!open || text.done()) co_return open;
    }
  }

  Task write_events(const report::Selection& selection) {
    Publisher::Subscription subscription(api_->publisher());
    for (bool open = true; open;) {
      const bool ready = co_await subscription.wait();
      if (!ready) {
        // A proxy closes a connection that stays silent.
        open = co_await send(":\n\n");
        continue;
      }
      auto publication = co_await subscription.next();
      if (!publication) break;
      std::optional<SnapshotText> text;
      const auto select = [&] {
        std::size_t matches = 0;
        report::Report page = selection.page_of(*publication->report, matches);
        const std::size_t series = page.series.size();
        text.emplace(json_parts(std::move(page), "data: ", "\n"), *publication, series);
      };
      co_await api_->render(select);
      publication.reset();
      std::string piece = co_await next_piece(*text);
      open = co_await write_text(std::move(piece), *text, false);
    }
  }

  /// Reads on for a moment, as closing with input unread would reset the connection.
  Task linger() {
    ErrorCode error;
    socket().shutdown(Tcp::socket::shutdown_send, error);
    allow(kLingerAfterRefusal);
    std::vector<char> unread(kMaxHeaderBytes);
    while (!error)
      error = std::get<0>(co_await socket().async_read_some(asio::buffer(unread), kNoThrow));
  }

  std::span<HttpApi* const> apis_;
  HttpApi* api_ = nullptr;  // Of the current request.
  const Security* security_;
  asio::steady_timer deadline_;
  boost::beast::flat_buffer buffer_;
  std::optional<SteadyTime> idle_since_;  // Set while it waits for a request.
  bool draining_ = false;
};

}  // namespace

std::shared_ptr<Session> make_http_session(Stream stream, std::span<HttpApi* const> apis,
                                           const Security& security) {
  return std::make_shared<HttpSession>(std::move(stream), apis, security);
}

}  // namespace tauline::server
