#include "server/http_writes.hpp"

#include <fmt/format.h>

#include <ranges>

#include "formats/limits.hpp"
#include "formats/splitter.hpp"
#include "report/json.hpp"
#include "server/point_stamps.hpp"
#include "storage/request_marks.hpp"

namespace tauline::server {
namespace {

using storage::RequestMarks;

v1::Dialect line_protocol_dialect(const HttpRequest& request, const v1::Dialect& given) {
  static const std::map<std::string, std::string> kUnits = {
      {"", "ns"},  {"n", "ns"},  {"ns", "ns"}, {"u", "us"}, {"us", "us"},
      {"µ", "us"}, {"ms", "ms"}, {"s", "s"},   {"m", "m"},  {"h", "h"}};
  const auto unit =
      kUnits.find(request.query.contains("precision") ? request.query.at("precision") : "");
  if (unit == kUnits.end()) throw InputError("the precision is not ns, us, ms, s, m or h");
  v1::Dialect dialect;
  dialect.set_format(v1::Dialect::LINE_PROTOCOL);
  dialect.set_time_format(unit->second);
  dialect.set_measurement(given.measurement());
  return dialect;
}

/// Makes the backend skip these frames if the same request comes again.
void name_after_request(std::vector<v1::Frame>& frames, const HttpRequest& request,
                        std::string_view parameters) {
  const std::string digest = RequestMarks::digest(request.body, parameters);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (frames[i].producer().empty())
      RequestMarks::name(frames[i], request.idempotency_key, digest, i);
  }
}

void add_to_receipt(const v1::Reply& reply, v1::Receipt& receipt) {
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

/// Submits the frames up to the first that fails. The response has only its status and headers.
asio::awaitable<HttpResponse> apply_frames(backend::Backend& backend, std::vector<v1::Frame> frames,
                                           std::string peer, v1::Receipt& receipt) {
  if (const std::string obstacle = backend.obstacle(); !obstacle.empty())
    throw Unavailable(obstacle);
  const auto feed = std::make_shared<backend::Feed>(std::move(peer));
  HttpResponse response;
  bool repeated = !frames.empty();
  for (v1::Frame& frame : frames) {
    const auto submit = [&](std::function<void(v1::Reply)> answered) {
      backend.submit({feed, std::move(frame), [] {}, std::move(answered)});
    };
    const v1::Reply reply = co_await result_of<v1::Reply>(submit);
    add_to_receipt(reply, receipt);
    repeated = repeated && reply.repeated();
    if (reply.error().empty()) continue;
    response.status = reply.retry() ? 503 : 400;
    if (reply.conflict()) response.status = 422;
    break;
  }
  if (repeated) response.headers["Idempotent-Replayed"] = "true";
  co_return response;
}

std::vector<v1::Frame> line_protocol_frames(const HttpRequest& request,
                                            const v1::Dialect& dialect) {
  if (request.body.starts_with(formats::kMagic)) throw InputError("this is not line protocol");
  if (!request.idempotency_key.empty()) {
    std::vector<v1::Frame> frames = formats::frames_of(request.body, {}, dialect);
    name_after_request(frames, request, dialect.time_format());
    return frames;
  }
  // InfluxDB's clients retry freely, as it overwrites a point of the same time. A point without a
  // time is a new one each time that it is sent.
  const PointsByStamp points = split_by_stamp(request.body);
  std::vector<v1::Frame> frames = formats::frames_of(points.stamped, {}, dialect);
  name_after_request(frames, request, dialect.time_format() + request.database);
  frames.append_range(formats::frames_of(points.unstamped, {}, dialect) | std::views::as_rvalue);
  return frames;
}

}  // namespace

std::vector<v1::Frame> frames_in_body(const HttpRequest& request, std::vector<std::string> columns,
                                      const v1::Dialect& dialect) {
  if (!request.content_type.starts_with(kProtobufType) || request.body.starts_with(formats::kMagic))
    return formats::frames_of(request.body, std::move(columns), dialect);
  std::vector<v1::Frame> frames(1);
  if (frames[0].mutable_batch()->ParseFromString(request.body)) return frames;
  throw InputError("the body is not a tauline.v1.RecordBatch");
}

asio::awaitable<HttpResponse> post_records(backend::Backend& backend, const HttpRequest& request) {
  const v1::Welcome& welcome = backend.welcome();
  std::vector<v1::Frame> frames = frames_in_body(
      request, {welcome.columns().begin(), welcome.columns().end()}, welcome.dialect());
  if (!request.idempotency_key.empty()) name_after_request(frames, request, {});
  v1::Receipt receipt;
  HttpResponse response = co_await apply_frames(backend, std::move(frames), request.peer, receipt);
  if (response.status == 200 && receipt.accepted() == 0 && receipt.rejected() > 0) {
    response.status = 422;
    receipt.set_error("no record was accepted");
  }
  response.body = report::to_json(receipt) + "\n";
  co_return response;
}

asio::awaitable<HttpResponse> post_line_protocol(backend::Backend& backend,
                                                 const HttpRequest& request) {
  std::vector<v1::Frame> frames =
      line_protocol_frames(request, line_protocol_dialect(request, backend.welcome().dialect()));
  for (v1::Frame& frame : frames) frame.mutable_text()->set_default_time(wall_time());
  v1::Receipt receipt;
  HttpResponse response = co_await apply_frames(backend, std::move(frames), request.peer, receipt);
  response.error = receipt.error();
  if (response.status != 200) co_return response;
  response.status = receipt.rejected() == 0 ? 204 : 400;
  if (receipt.rejected() == 0) co_return response;
  // As InfluxDB does: the good points stay, and the client knows not to send them again.
  const v1::Rejection& first =
      *std::ranges::min_element(receipt.rejections(), {}, &v1::Rejection::line);
  response.error = fmt::format("partial write: line {}: {} dropped={}", first.line(),
                               first.message(), receipt.rejected());
  co_return response;
}

}  // namespace tauline::server
