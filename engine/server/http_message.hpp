#pragma once

#include <cstddef>
#include <functional>
#include <generator>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "report/selection.hpp"
#include "server/publisher.hpp"
#include "tauline/error.hpp"

namespace tauline::server {

inline constexpr std::string_view kProtobufType = "application/x-protobuf";

struct HttpRequest {
  std::string method;
  std::string path;
  std::map<std::string, std::string> query;
  std::string database;  ///< Or bucket, as InfluxDB's clients name it.
  std::string content_type;
  std::string accept;
  std::string idempotency_key;
  std::string body;
  std::string peer;
  std::vector<std::string> models;  ///< All that the server has.
};

/// A text made from a snapshot a piece at a time, so that a reader who is slow holds up little
/// memory and no processor time.
class SnapshotText {
 public:
  /// `parts` may be of any size. They show `series` of the publication's series.
  SnapshotText(std::generator<std::string> parts, const Publisher::Publication& source,
               std::size_t series)
      : parts_(std::move(parts)), hold_(Publisher::Hold::of(source, series)) {}

  /// The next piece. Any one thread at a time may call it, until done().
  [[nodiscard]] std::string next();
  [[nodiscard]] bool done() const { return next_ && *next_ == parts_.end(); }
  [[nodiscard]] const Publisher::Hold& hold() const { return hold_; }

 private:
  std::generator<std::string> parts_;
  std::optional<std::ranges::iterator_t<std::generator<std::string>>> next_;
  Publisher::Hold hold_;
};

struct HttpResponse {
  unsigned status = 200;
  std::string content_type = "application/json";
  std::map<std::string, std::string> headers;
  // The content is one of these four.
  std::string body;
  std::string error;  ///< Sent as JSON, in the form that the path's clients expect.
  std::shared_ptr<SnapshotText> text;
  std::optional<report::Selection> events;  ///< An event for each snapshot.

  static HttpResponse failure(unsigned status, std::string message);
  static HttpResponse failure(const InputError& cause) {
    return failure(cause.code() == InputError::Code::kTooLarge ? 413 : 400, cause.what());
  }
};

/// Answered with status 503.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Whether InfluxDB's clients ask for this path.
[[nodiscard]] bool is_influx_path(std::string_view path);
/// Turns `error` into the body, and adds the headers that go with the status and the path.
void finish_response(std::string_view path, HttpResponse& response);

/// Reads a query string or the body of a form. Throws InputError if it is not percent-encoded.
[[nodiscard]] std::map<std::string, std::string> form_values(std::string_view encoded);

/// The report as one line of JSON, between `before` and `after`.
[[nodiscard]] std::generator<std::string> json_parts(report::Report report, std::string before = {},
                                                     std::string after = {});
[[nodiscard]] std::generator<std::string> protobuf_parts(report::Report report);

}  // namespace tauline::server
