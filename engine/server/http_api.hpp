#pragma once

#include <boost/asio/thread_pool.hpp>
#include <functional>
#include <map>
#include <string>

#include "server/publisher.hpp"
#include "tauline/error.hpp"

namespace tauline::server {

struct HttpRequest {
  std::string method;
  std::string path;
  std::map<std::string, std::string> query;
  std::string content_type;
  std::string accept;
  std::string body;
  std::string peer;
  std::vector<std::string> models;  ///< All that the server has.
};

struct HttpResponse {
  unsigned status = 200;
  std::string content_type = "application/json";
  std::string body;
  std::map<std::string, std::string> headers;
  /// If set, the response is a stream of events: this text for each snapshot.
  std::function<std::string(const report::Report&)> event;

  static HttpResponse nothing();
  static HttpResponse error(unsigned status, const std::string& message);
  static HttpResponse error(const InputError& cause) {
    return error(cause.code() == InputError::Code::kTooLarge ? 413 : 400, cause.what());
  }
};

/// What each path does for one model, apart from how HTTP is spoken. docs/http.md describes it.
class HttpApi {
 public:
  HttpApi(std::string name, backend::Backend& backend, Publisher& publisher)
      : name_(std::move(name)), backend_(&backend), publisher_(&publisher) {}

  /// The model that the request names, or else the first. Throws InputError if there is none such.
  static HttpApi& choose(std::span<HttpApi* const> all, HttpRequest& request);

  asio::awaitable<HttpResponse> answer(const HttpRequest& request);

  [[nodiscard]] Publisher& publisher() { return *publisher_; }
  /// Runs slow work on another thread, so that producers are not kept waiting.
  asio::awaitable<std::string> render(std::function<std::string()> work);

 private:
  using Answer = asio::awaitable<HttpResponse>;

  Answer records(const HttpRequest& request);
  Answer write(const HttpRequest& request);
  Answer ping(const HttpRequest& request);
  Answer apply(std::vector<v1::Frame> frames, const HttpRequest& request, v1::Receipt& receipt);
  Answer predict(const HttpRequest& request);
  Answer snapshot(const HttpRequest& request);
  Answer stream(const HttpRequest& request);
  Answer metrics(const HttpRequest& request);
  Answer page(const HttpRequest& request);
  Answer dashboard(const HttpRequest& request);
  Answer health(const HttpRequest& request);
  asio::awaitable<std::shared_ptr<const report::Report>> fresh_report();

  std::string name_;
  backend::Backend* backend_;
  Publisher* publisher_;
  asio::thread_pool rendering_{1};
};

}  // namespace tauline::server
