#include "server/influx_query.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "report/json.hpp"
#include "util/text.hpp"

namespace tauline::server {

HttpResponse answer_influx_query(const HttpRequest& request) {
  std::map<std::string, std::string> values = request.query;
  if (request.content_type.starts_with("application/x-www-form-urlencoded"))
    values.merge(form_values(request.body));
  std::string statement = absl::AsciiStrToUpper(values["q"]);
  absl::RemoveExtraAsciiWhitespace(&statement);
  HttpResponse response;
  if (statement.starts_with("CREATE DATABASE ")) {
    response.body = R"({"results":[{"statement_id":0}]})";
  } else if (statement == "SHOW DATABASES" || statement == "SHOW DATABASES;") {
    std::vector<std::string> rows;
    rows.reserve(request.models.size());
    for (const std::string& model : request.models)
      rows.push_back('[' + report::json_string(model) + ']');
    response.body = fmt::format(
        R"({{"results":[{{"statement_id":0,"series":[{{"name":"databases","columns":["name"],"values":[{}]}}]}}]}})",
        fmt::join(rows, ","));
  } else {
    throw InputError(in_quotes(values["q"]) + " is not CREATE DATABASE or SHOW DATABASES");
  }
  response.body += '\n';
  return response;
}

}  // namespace tauline::server
