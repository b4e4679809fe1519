#include "report/prediction_csv.hpp"

#include <vector>

#include "report/csv_cells.hpp"

namespace tauline::report {
namespace {

void append_optional(bool present, double value, std::string& out) {
  append_number(present ? value : std::nan(""), out);
}

void append_answer(const v1::Prediction& prediction, std::string& out) {
  for (const v1::PredictedQuantile& quantile : prediction.quantiles())
    append_number(quantile.value(), out);
  append_optional(prediction.has_mean(), prediction.mean(), out);
  out += prediction.has_extrapolated() ? fmt::format("{},", prediction.extrapolated()) : ",";
  append_optional(prediction.has_y(), prediction.y(), out);
  append_text(prediction.outside(), out);
}

void append_point(const v1::CurvePoint& point, std::string& out) {
  append_number(point.x(), out);
  for (const v1::PredictedQuantile& quantile : point.quantiles()) {
    append_number(quantile.value(), out);
    append_optional(quantile.has_lower(), quantile.lower(), out);
    append_optional(quantile.has_upper(), quantile.upper(), out);
  }
  out += fmt::format("{},", point.extrapolated());
}

void append_crossing(const v1::Crossing& crossing, std::string& out) {
  append_number(crossing.tau(), out);
  append_optional(crossing.has_x(), crossing.x(), out);
  append_optional(crossing.has_lower(), crossing.lower(), out);
  append_optional(crossing.has_upper(), crossing.upper(), out);
}

/// Those between the key and the error.
std::vector<std::string> answer_columns(const Model& model, const PredictOptions& options) {
  if (options.limit) return {"tau", options.curve, "lower", "upper"};
  std::vector<std::string> columns;
  if (!options.curve.empty()) columns.push_back(options.curve);
  for (const double tau : model.taus) {
    columns.push_back(fmt::format("q{}", tau));
    if (!options.curve.empty())
      columns.insert(columns.end(), {columns.back() + "_lower", columns.back() + "_upper"});
  }
  if (!options.curve.empty()) {
    columns.emplace_back("extrapolated");
  } else {
    columns.insert(columns.end(), {"mean", "extrapolated", "y", "outside"});
  }
  return columns;
}

}  // namespace

std::string prediction_header(const Model& model, const PredictOptions& options) {
  std::string header = (options.curve.empty() ? "" : "line,") + key_header(model);
  for (const std::string& column : answer_columns(model, options)) append_text(column, header);
  return header + "error\n";
}

void append_prediction(const Model& model, const PredictOptions& options,
                       const v1::Prediction& prediction, std::string& out) {
  const auto append_row = [&](const auto& append_cells) {
    if (!options.curve.empty()) out += fmt::format("{},", prediction.line());
    for (const std::string& column : model.by)
      append_text(prediction.key().contains(column) ? prediction.key().at(column) : "", out);
    append_cells();
    append_text(prediction.error(), out);
    out.back() = '\n';
  };
  if (!prediction.error().empty()) {
    append_row([&] { out.append(answer_columns(model, options).size(), ','); });
  } else if (options.limit) {
    for (const v1::Crossing& crossing : prediction.crossings())
      append_row([&] { append_crossing(crossing, out); });
  } else if (!options.curve.empty()) {
    for (const v1::CurvePoint& point : prediction.curve())
      append_row([&] { append_point(point, out); });
  } else {
    append_row([&] { append_answer(prediction, out); });
  }
}

}  // namespace tauline::report
