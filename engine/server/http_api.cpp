#include "server/http_api.hpp"

#include <cmath>

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "backend/memory_budget.hpp"
#include "formula/columns.hpp"
#include "report/json.hpp"
#include "report/prometheus.hpp"
#include "server/http_writes.hpp"
#include "server/influx_query.hpp"
#include "server/page.hpp"
#include "util/text.hpp"

namespace tauline::server {
namespace {

constexpr const char* kNoAnswer = "the server is stopping, or out of memory";

std::generator<std::string> metrics_with_memory(report::Report report) {
  const auto memory = backend::MemoryBudget::of_process().status();
  const auto gauge = [](std::string_view name, std::string_view help, auto value) {
    return report::Gauge{name, help, static_cast<double>(value)};
  };
  return report::to_prometheus(
      std::move(report),
      {gauge("memory_budget_bytes", "The budget of --memory.", memory.budget),
       gauge("memory_used_bytes", "The resident memory of the process.", memory.used),
       gauge("memory_reserved_bytes", "What the keys may grow to.", memory.reserved),
       gauge("memory_full", "1 while new keys are rejected for lack of memory.", memory.full),
       gauge("memory_exhausted", "1 while the process is near the system's limit.",
             memory.exhausted)});
}

PredictOptions predict_options(const std::map<std::string, std::string>& query) {
  PredictOptions options;
  for (const auto& [name, value] : query) {
    bool readable = true;
    if (name == "next") {
      readable = absl::SimpleAtob(value.empty() ? "true" : value, &options.next);
    } else if (name == "limit") {
      readable = absl::SimpleAtod(value, &options.limit.emplace()) && std::isfinite(*options.limit);
    } else if (name == "curve") {
      options.curve = value;
    } else {
      throw InputError("there is no parameter " + in_quotes(name));
    }
    if (!readable)
      throw InputError(name + ": " + in_quotes(value) + " is not " +
                       (name == "next" ? "true or false" : "a number"));
  }
  return options;
}

}  // namespace

HttpApi& HttpApi::choose(std::span<HttpApi* const> all, HttpRequest& request) {
  for (const HttpApi* api : all) request.models.push_back(api->name_);
  // InfluxDB's clients can name only a database or a bucket.
  for (const char* parameter : {"model", "db", "bucket"}) {
    const auto given = request.query.extract(parameter);
    if (!given) continue;
    if (given.key() != "model") request.database = given.mapped();
    if (given.key() != "model" && (all.size() == 1 || request.path == "/query")) continue;
    const auto found = std::ranges::find(all, given.mapped(), &HttpApi::name_);
    if (found != all.end()) return **found;
    throw InputError(fmt::format("there is no model {}; the models are {}",
                                 in_quotes(given.mapped()), list_columns(request.models)));
  }
  return *all.front();
}

asio::awaitable<HttpResponse> HttpApi::answer(const HttpRequest& request) {
  struct Route {
    std::vector<std::string_view> methods;
    Answer (HttpApi::*handler)(const HttpRequest&);
  };
  static const std::vector<std::string_view> kGet = {"GET", "HEAD"};
  static const std::vector<std::string_view> kPost = {"POST"};
  static const std::map<std::string, Route> kRoutes = {
      {"/v1/records", {kPost, &HttpApi::records}},
      {"/v1/predict", {kPost, &HttpApi::predict}},
      {"/v1/snapshot", {kGet, &HttpApi::snapshot}},
      {"/v1/stream", {kGet, &HttpApi::stream}},
      {"/write", {kPost, &HttpApi::write}},
      {"/api/v2/write", {kPost, &HttpApi::write}},
      {"/query", {{"GET", "HEAD", "POST"}, &HttpApi::query}},
      {"/ping", {kGet, &HttpApi::ping}},
      {"/health", {kGet, &HttpApi::influx_health}},
      {"/", {kGet, &HttpApi::page}},
      {"/v1/dashboard", {kGet, &HttpApi::dashboard}},
      {"/metrics", {kGet, &HttpApi::metrics}},
      {"/healthz", {kGet, &HttpApi::health}}};
  const auto found = kRoutes.find(request.path);
  if (found == kRoutes.end()) {
    std::string paths;
    for (const auto& [path, route] : kRoutes)
      paths += fmt::format("{} {} {}", paths.empty() ? "" : ",", route.methods.front(), path);
    co_return HttpResponse::failure(404, "there is no such path; there are" + paths);
  }
  const Route& route = found->second;
  if (std::ranges::contains(route.methods, request.method))
    co_return co_await (this->*route.handler)(request);
  const std::string methods = fmt::to_string(fmt::join(route.methods, ", "));
  HttpResponse response = HttpResponse::failure(405, request.path + " takes " + methods);
  response.headers["Allow"] = methods;
  co_return response;
}

Task HttpApi::render(std::function<void()> work) {
  const auto run = [](std::function<void()> task) -> Task { co_return task(); };
  co_await asio::co_spawn(rendering_, run(std::move(work)), asio::use_awaitable);
}

HttpApi::Answer HttpApi::records(const HttpRequest& request) {
  return post_records(*backend_, request);
}

HttpApi::Answer HttpApi::write(const HttpRequest& request) {
  return post_line_protocol(*backend_, request);
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): routes are members.
HttpApi::Answer HttpApi::query(const HttpRequest& request) {
  co_return answer_influx_query(request);
}

HttpApi::Answer HttpApi::ping(const HttpRequest& request) {
  co_await health(request);
  HttpResponse response;
  response.status = 204;
  co_return response;
}

HttpApi::Answer HttpApi::influx_health(const HttpRequest& request) {
  co_await health(request);
  HttpResponse response;
  response.body = R"({"name":"tauline","message":"ready for writes","status":"pass","checks":[]})";
  co_return response;
}

HttpApi::Answer HttpApi::predict(const HttpRequest& request) {
  const PredictOptions options = predict_options(request.query);
  std::vector<v1::Frame> frames =
      frames_in_body(request, column_names(backend_->question_inputs(options).required),
                     backend_->welcome().dialect());
  if (frames.empty() && !options.curve.empty()) frames.emplace_back();
  v1::Predictions all;
  for (const v1::Frame& frame : frames) {
    const auto ask = [&](backend::Backend::PredictionHandler answered) {
      backend_->predict(frame, options, std::move(answered));
    };
    const std::optional<v1::Predictions> found =
        co_await result_of<std::optional<v1::Predictions>>(ask);
    if (!found) throw Unavailable(kNoAnswer);
    all.MergeFrom(*found);
  }
  HttpResponse response;
  const auto format = [&] { response.body = report::to_json(all) + "\n"; };
  co_await render(format);
  co_return response;
}

HttpApi::Answer HttpApi::fresh_snapshot(const HttpRequest& request, Formatter format) {
  const report::Selection selection(request.query, backend_->key_columns());
  std::optional<Publisher::Subscription> subscription(std::in_place, *publisher_);
  const auto publication = co_await subscription->first();
  subscription.reset();
  if (!publication) throw Unavailable(kNoAnswer);
  HttpResponse response;
  const auto select = [&] {
    std::size_t matches = 0;
    report::Report page = selection.page_of(*publication->report, matches);
    const std::size_t series = page.series.size();
    response.text = std::make_shared<SnapshotText>(format(std::move(page)), *publication, series);
    response.headers["X-Total-Count"] = std::to_string(matches);
  };
  co_await render(select);
  co_return response;
}

HttpApi::Answer HttpApi::snapshot(const HttpRequest& request) {
  const bool binary = request.accept.contains(kProtobufType);
  const auto format = [binary](report::Report page) {
    return binary ? protobuf_parts(std::move(page)) : json_parts(std::move(page));
  };
  HttpResponse response = co_await fresh_snapshot(request, format);
  if (binary) response.content_type = kProtobufType;
  co_return response;
}

HttpApi::Answer HttpApi::stream(const HttpRequest& request) {
  HttpResponse response;
  response.content_type = "text/event-stream";
  response.headers["X-Accel-Buffering"] = "no";  // Otherwise nginx holds events back.
  response.events.emplace(request.query, backend_->key_columns());
  co_return response;
}

HttpApi::Answer HttpApi::metrics(const HttpRequest& request) {
  HttpResponse response = co_await fresh_snapshot(request, metrics_with_memory);
  response.content_type = "text/plain; version=0.0.4; charset=utf-8";
  co_return response;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): routes are members.
HttpApi::Answer HttpApi::page(const HttpRequest& /*request*/) {
  HttpResponse response;
  response.content_type = "text/html; charset=utf-8";
  response.headers["X-Frame-Options"] = "DENY";
  response.body = dashboard_page();
  co_return response;
}

HttpApi::Answer HttpApi::dashboard(const HttpRequest& request) {
  const auto ask = [&](backend::Backend::DashboardHandler answered) {
    std::map<std::string, std::string> query = request.query;
    backend_->dashboard({query["search"], query["chosen"]}, std::move(answered));
  };
  std::optional<v1::Dashboard> found = co_await result_of<std::optional<v1::Dashboard>>(ask);
  if (!found) throw Unavailable(kNoAnswer);
  found->mutable_models()->Add(request.models.begin(), request.models.end());
  HttpResponse response;
  response.body = report::to_json(*found);
  co_return response;
}

HttpApi::Answer HttpApi::health(const HttpRequest& /*request*/) {
  // An empty question still waits its turn behind the records, and fails if the engine has.
  const v1::Frame nothing;
  const auto ask = [&](backend::Backend::PredictionHandler answered) {
    backend_->predict(nothing, {}, std::move(answered));
  };
  const std::optional<v1::Predictions> found =
      co_await result_of<std::optional<v1::Predictions>>(ask);
  if (!found) throw Unavailable(kNoAnswer);
  HttpResponse response;
  response.content_type = "text/plain";
  response.body = "ok\n";
  co_return response;
}

}  // namespace tauline::server
