#pragma once

#include <boost/asio/thread_pool.hpp>
#include <functional>
#include <span>
#include <string>

#include "server/http_message.hpp"

namespace tauline::server {

/// Routes the requests for one model, and answers those that only read. docs/http.md lists them.
class HttpApi {
 public:
  HttpApi(std::string name, backend::Backend& backend, Publisher& publisher)
      : name_(std::move(name)), backend_(&backend), publisher_(&publisher) {}

  /// The model that the request names, or else the first. Throws InputError if there is none such.
  static HttpApi& choose(std::span<HttpApi* const> all, HttpRequest& request);

  /// HEAD is answered as GET is; the caller leaves out the content.
  asio::awaitable<HttpResponse> answer(const HttpRequest& request);

  [[nodiscard]] Publisher& publisher() { return *publisher_; }
  /// Runs slow work on another thread, so that producers are not kept waiting.
  Task render(std::function<void()> work);

 private:
  using Answer = asio::awaitable<HttpResponse>;
  using Formatter = std::function<std::generator<std::string>(report::Report)>;

  Answer records(const HttpRequest& request);
  Answer write(const HttpRequest& request);
  Answer query(const HttpRequest& request);
  Answer ping(const HttpRequest& request);
  Answer influx_health(const HttpRequest& request);
  Answer predict(const HttpRequest& request);
  Answer snapshot(const HttpRequest& request);
  Answer stream(const HttpRequest& request);
  Answer metrics(const HttpRequest& request);
  Answer page(const HttpRequest& request);
  Answer dashboard(const HttpRequest& request);
  Answer health(const HttpRequest& request);
  /// The series that the request selects from a new snapshot.
  Answer fresh_snapshot(const HttpRequest& request, Formatter format);

  std::string name_;
  backend::Backend* backend_;
  Publisher* publisher_;
  asio::thread_pool rendering_{1};
};

}  // namespace tauline::server
