#include "server/http_message.hpp"

#include <fmt/format.h>

#include <boost/url/parse.hpp>

#include "report/report_bytes.hpp"
#include "report/snapshot_printer.hpp"
#include "util/text.hpp"

namespace tauline::server {
namespace {

/// As in the specification of InfluxDB 2.
std::string_view influx_error_code(unsigned status) {
  static const std::map<unsigned, std::string_view> kCodes = {
      {401, "unauthorized"},       {403, "forbidden"},         {404, "not found"},
      {405, "method not allowed"}, {413, "request too large"}, {422, "unprocessable entity"},
      {503, "unavailable"}};
  return kCodes.contains(status) ? kCodes.at(status) : "invalid";
}

}  // namespace

std::string SnapshotText::next() {
  constexpr std::size_t kPieceBytes = 64U << 10U;
  if (!next_) next_ = parts_.begin();
  std::string piece;
  for (; !done() && piece.size() < kPieceBytes; ++*next_) piece += **next_;
  return piece;
}

HttpResponse HttpResponse::failure(unsigned status, std::string message) {
  HttpResponse response;
  response.status = status;
  response.error = std::move(message);
  return response;
}

bool is_influx_path(std::string_view path) {
  return path == "/write" || path == "/query" || path == "/ping" || path == "/health" ||
         path.starts_with("/api/v2/");
}

void finish_response(std::string_view path, HttpResponse& response) {
  if (is_influx_path(path)) response.headers["X-Influxdb-Version"] = "tauline";
  if (response.status == 401) response.headers["WWW-Authenticate"] = "Basic realm=tauline";
  if (response.status == 503) response.headers["Retry-After"] = "1";
  if (response.error.empty()) return;
  const std::string message = report::json_string(printable(response.error));
  response.body = path.starts_with("/api/v2/")
                      ? fmt::format(R"({{"code":"{0}","message":{1},"error":{1}}})",
                                    influx_error_code(response.status), message)
                      : fmt::format(R"({{"error":{}}})", message);
  response.body += '\n';
}

std::map<std::string, std::string> form_values(std::string_view encoded) {
  // Boost 1.81's parse_query() reads past the end of a string_view.
  const std::string target = fmt::format("/?{}", encoded);
  const auto url = boost::urls::parse_origin_form(target);
  if (!url) throw InputError("the parameters are not percent-encoded");
  const boost::urls::encoding_opts plus_is_space(true);
  std::map<std::string, std::string> values;
  for (const auto& parameter : url->encoded_params()) {
    if (!parameter.key.empty())
      values[parameter.key.decode(plus_is_space)] = parameter.value.decode(plus_is_space);
  }
  return values;
}

std::generator<std::string> json_parts(report::Report report, std::string before,
                                       std::string after) {
  std::string text = std::move(before);
  const auto printer =
      report::json_printer(report.totals, [&text](std::string_view part) { text += part; });
  for (auto& series : report.series) {
    printer->add(*std::exchange(series, nullptr));
    co_yield std::exchange(text, {});
  }
  printer->finish();
  co_yield text + after;
}

// Messages joined end to end are one message.
std::generator<std::string> protobuf_parts(report::Report report) {
  report::Report part;
  part.totals = report.totals;
  co_yield report::to_bytes(part);
  part.totals.Clear();
  for (auto& series : report.series) {
    part.series.assign(1, std::exchange(series, nullptr));
    co_yield report::to_bytes(part);
  }
}

}  // namespace tauline::server
