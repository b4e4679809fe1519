#include "server/http_api.hpp"

#include <fmt/format.h>

#include "formats/limits.hpp"
#include "formats/splitter.hpp"
#include "formula/columns.hpp"
#include "report/prometheus.hpp"
#include "report/report_bytes.hpp"
#include "report/selection.hpp"
#include "report/snapshot_printer.hpp"
#include "server/page.hpp"
#include "tauline/error.hpp"
#include "util/text.hpp"

namespace tauline::server {
namespace {

constexpr std::string_view kProtobuf = "application/x-protobuf";

class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A text body is one frame, so it is applied whole or not at all.
std::vector<v1::Frame> frames_of(const HttpRequest& request, std::vector<std::string> columns,
                                 const v1::Dialect& dialect) {
  std::vector<v1::Frame> frames;
  if (request.content_type.starts_with(kProtobuf) && !request.body.starts_with(formats::kMagic)) {
    if (!frames.emplace_back().mutable_batch()->ParseFromString(request.body)) {
      throw InputError("the body is not a tauline.v1.RecordBatch");
    }
    return frames;
  }
  return formats::frames_of(request.body, std::move(columns), dialect);
}

v1::Dialect line_protocol(const HttpRequest& request, const v1::Dialect& given) {
  const std::string precision =
      request.query.contains("precision") ? request.query.at("precision") : "ns";
  const std::map<std::string, std::string> units = {
      {"", "ns"}, {"n", "ns"}, {"ns", "ns"}, {"u", "us"}, {"us", "us"}, {"ms", "ms"}, {"s", "s"}};
  if (!units.contains(precision)) throw InputError("the precision is not ns, us, ms or s");
  v1::Dialect dialect;
  dialect.set_format(v1::Dialect::LINE_PROTOCOL);
  dialect.set_time_format(units.at(precision));
  dialect.set_measurement(given.measurement());
  return dialect;
}

/// Calls `start` with a function that any thread may call once with the result, and waits for that.
template <class Result>
asio::awaitable<Result> result_of(std::function<void(std::function<void(Result)>)> start) {
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  std::optional<Result> result;
  Event done(executor);
  start([&result, &done, executor](Result value) {
    asio::post(executor, [&result, &done, value = std::move(value)]() mutable {
      result = std::move(value);
      done.notify();
    });
  });
  while (!result) co_await done.wait();
  co_return *std::move(result);
}

void add_to(v1::Receipt& receipt, const v1::Reply& reply) {
  receipt.set_accepted(receipt.accepted() + reply.accepted());
  receipt.set_rejected(receipt.rejected() + reply.rejected());
  for (const auto& [reason, count] : reply.rejected_by_reason()) {
    (*receipt.mutable_rejected_by_reason())[reason] += count;
  }
  for (const v1::Rejection& rejection : reply.rejections()) {
    if (std::cmp_less(receipt.rejections_size(), backend::kRejectionsInReply))
      *receipt.add_rejections() = rejection;
  }
  receipt.set_error(reply.error());
}

std::string json_of(const report::Report& report) {
  std::string text;
  const auto printer =
      report::json_printer(report.totals, [&text](std::string_view part) { text += part; });
  for (const auto& series : report.series) printer->add(*series);
  printer->finish();
  return text;
}

}  // namespace

HttpResponse HttpResponse::nothing() {
  HttpResponse response;
  response.status = 204;
  response.headers["X-Influxdb-Version"] = "tauline";  // Its clients ask for this header.
  return response;
}

HttpResponse HttpResponse::error(unsigned status, const std::string& message) {
  HttpResponse response;
  response.status = status;
  response.body = "{\"error\":" + report::json_string(printable(message)) + "}\n";
  return response;
}

HttpApi& HttpApi::choose(std::span<HttpApi* const> all, HttpRequest& request) {
  for (const HttpApi* api : all) request.models.push_back(api->name_);
  // InfluxDB's clients can name only a database or a bucket.
  for (const char* parameter : {"model", "db", "bucket"}) {
    const auto given = request.query.extract(parameter);
    if (!given || (all.size() == 1 && given.key() != "model")) continue;
    const auto found = std::ranges::find(all, given.mapped(), &HttpApi::name_);
    if (found != all.end()) return **found;
    throw InputError(fmt::format("there is no model {}; the models are {}",
                                 in_quotes(given.mapped()), list_columns(request.models)));
  }
  return *all.front();
}

asio::awaitable<HttpResponse> HttpApi::answer(const HttpRequest& request) {
  struct Route {
    std::string_view method;
    Answer (HttpApi::*handler)(const HttpRequest&);
  };
  static const std::map<std::string, Route> routes = {
      {"/v1/records", {"POST", &HttpApi::records}},
      {"/v1/predict", {"POST", &HttpApi::predict}},
      {"/v1/snapshot", {"GET", &HttpApi::snapshot}},
      {"/v1/stream", {"GET", &HttpApi::stream}},
      {"/write", {"POST", &HttpApi::write}},
      {"/api/v2/write", {"POST", &HttpApi::write}},
      {"/ping", {"GET", &HttpApi::ping}},
      {"/", {"GET", &HttpApi::page}},
      {"/v1/dashboard", {"GET", &HttpApi::dashboard}},
      {"/metrics", {"GET", &HttpApi::metrics}},
      {"/healthz", {"GET", &HttpApi::health}}};
  const auto found = routes.find(request.path);
  if (found == routes.end()) {
    std::string paths;
    for (const auto& [path, route] : routes)
      paths += fmt::format("{} {} {}", paths.empty() ? "" : ",", route.method, path);
    co_return HttpResponse::error(404, "there is no such path; there are" + paths);
  }
  const Route route = found->second;
  if (request.method != route.method) {
    HttpResponse response =
        HttpResponse::error(405, fmt::format("{} takes {}", request.path, route.method));
    response.headers["Allow"] = route.method;
    co_return response;
  }
  try {
    co_return co_await (this->*route.handler)(request);
  } catch (const InputError& error) {
    co_return HttpResponse::error(error);
  } catch (const Unavailable& error) {
    co_return HttpResponse::error(503, error.what());
  }
}

asio::awaitable<std::string> HttpApi::render(std::function<std::string()> work) {
  const auto run = [](std::function<std::string()> task) -> asio::awaitable<std::string> {
    co_return task();
  };
  co_return co_await asio::co_spawn(rendering_, run(std::move(work)), asio::use_awaitable);
}

asio::awaitable<std::shared_ptr<const report::Report>> HttpApi::fresh_report() {
  Publisher::Subscription subscription(*publisher_);
  const auto publication = co_await subscription.next();
  if (!publication) throw Unavailable("the server is stopping");
  co_return publication->report;
}

HttpApi::Answer HttpApi::apply(std::vector<v1::Frame> frames, const HttpRequest& request,
                               v1::Receipt& receipt) {
  const auto feed = std::make_shared<backend::Feed>(backend::Feed{request.peer});
  HttpResponse response;
  for (v1::Frame& frame : frames) {
    const auto submit = [&](std::function<void(v1::Reply)> answered) {
      backend_->submit({feed, std::move(frame), [] {}, std::move(answered)});
    };
    const v1::Reply reply = co_await result_of<v1::Reply>(submit);
    add_to(receipt, reply);
    if (reply.error().empty()) continue;
    response.status = reply.retry() ? 503 : 400;
    break;
  }
  co_return response;
}

HttpApi::Answer HttpApi::records(const HttpRequest& request) {
  const v1::Welcome& welcome = backend_->welcome();
  std::vector<v1::Frame> frames =
      frames_of(request, {welcome.columns().begin(), welcome.columns().end()}, welcome.dialect());
  v1::Receipt receipt;
  HttpResponse response = co_await apply(std::move(frames), request, receipt);
  if (response.status == 200 && receipt.accepted() == 0 && receipt.rejected() > 0) {
    response.status = 422;
    receipt.set_error("no record was accepted");
  }
  response.body = report::to_json(receipt) + "\n";
  co_return response;
}

HttpApi::Answer HttpApi::write(const HttpRequest& request) {
  std::vector<v1::Frame> frames =
      frames_of(request, {}, line_protocol(request, backend_->welcome().dialect()));
  for (v1::Frame& frame : frames) frame.mutable_text()->set_default_time(wall_time());
  v1::Receipt receipt;
  const HttpResponse applied = co_await apply(std::move(frames), request, receipt);
  if (applied.status != 200) co_return HttpResponse::error(applied.status, receipt.error());
  if (receipt.rejected() == 0) co_return HttpResponse::nothing();
  // As InfluxDB does: the good points stay, and the client knows not to send them again.
  const v1::Rejection& first = receipt.rejections(0);
  co_return HttpResponse::error(
      400, fmt::format("partial write: line {}: {} dropped={}", first.line(), first.message(),
                       receipt.rejected()));
}

HttpApi::Answer HttpApi::ping(const HttpRequest& request) {
  co_await health(request);
  co_return HttpResponse::nothing();
}

HttpApi::Answer HttpApi::predict(const HttpRequest& request) {
  const std::vector<Input>& inputs = backend_->prediction_inputs();
  const std::vector<v1::Frame> frames =
      frames_of(request, column_names(inputs), backend_->welcome().dialect());
  v1::Predictions all;
  for (const v1::Frame& frame : frames) {
    const auto ask = [&](backend::Backend::PredictionHandler answered) {
      backend_->predict(frame, std::move(answered));
    };
    const std::optional<v1::Predictions> found =
        co_await result_of<std::optional<v1::Predictions>>(ask);
    if (!found) throw Unavailable("the server is stopping");
    all.MergeFrom(*found);
  }
  HttpResponse response;
  const auto spell = [&all] { return report::to_json(all) + "\n"; };
  response.body = co_await render(spell);
  co_return response;
}

HttpApi::Answer HttpApi::snapshot(const HttpRequest& request) {
  const report::Selection selection(request.query, backend_->key_columns());
  const bool binary = request.accept.find(kProtobuf) != std::string::npos;
  const std::shared_ptr<const report::Report> report = co_await fresh_report();
  std::size_t matches = 0;
  const auto spell = [&] {
    const report::Report page = selection.page_of(*report, matches);
    return binary ? report::to_bytes(page) : json_of(page);
  };
  HttpResponse response;
  response.body = co_await render(spell);
  if (binary) response.content_type = kProtobuf;
  response.headers["X-Total-Count"] = std::to_string(matches);
  co_return response;
}

HttpApi::Answer HttpApi::stream(const HttpRequest& request) {
  HttpResponse response;
  response.content_type = "text/event-stream";
  response.event = [selection = report::Selection(request.query, backend_->key_columns())](
                       const report::Report& report) {
    std::size_t matches = 0;
    return "data: " + json_of(selection.page_of(report, matches)) + "\n";
  };
  co_return response;
}

HttpApi::Answer HttpApi::metrics(const HttpRequest& request) {
  const report::Selection selection(request.query, backend_->key_columns());
  const std::shared_ptr<const report::Report> report = co_await fresh_report();
  const auto spell = [&] {
    std::size_t matches = 0;
    return report::to_prometheus(selection.page_of(*report, matches));
  };
  HttpResponse response;
  response.content_type = "text/plain; version=0.0.4; charset=utf-8";
  response.body = co_await render(spell);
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
  if (!found) throw Unavailable("the server is stopping");
  found->mutable_models()->Add(request.models.begin(), request.models.end());
  HttpResponse response;
  response.body = report::to_json(*found);
  co_return response;
}

HttpApi::Answer HttpApi::health(const HttpRequest& /*request*/) {
  // An empty question still waits its turn behind the records, and fails if the engine has.
  const v1::Frame nothing;
  const auto ask = [&](backend::Backend::PredictionHandler answered) {
    backend_->predict(nothing, std::move(answered));
  };
  const std::optional<v1::Predictions> found =
      co_await result_of<std::optional<v1::Predictions>>(ask);
  if (!found) throw Unavailable("the server is stopping");
  HttpResponse response;
  response.content_type = "text/plain";
  response.body = "ok\n";
  co_return response;
}

}  // namespace tauline::server
