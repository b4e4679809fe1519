#include "report/forecast_csv.hpp"

#include <absl/strings/str_replace.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <array>
#include <cmath>

#include "util/durations.hpp"
#include "util/parallel.hpp"

namespace tauline::report {
namespace {

void append_text(std::string_view text, std::string& out) {
  // A spreadsheet would run these as formulas.
  const bool formula = text.find_first_of("=+-@\t\r") == 0 &&
                       (text[0] != '-' || text.find_first_not_of("0123456789.", 1) != text.npos);
  if (!formula && text.find_first_of(",;\t\"\r\n") == std::string_view::npos) {
    out.append(text) += ',';
    return;
  }
  out += formula ? "\"'" : "\"";
  out += absl::StrReplaceAll(std::string(text), {{"\"", "\"\""}});
  out += "\",";
}

void append_number(double value, std::string& out) {
  std::array<char, 32> digits;  // NOLINT(*-member-init)
  char* end =
      std::isnan(value) ? digits.data() : fmt::format_to(digits.data(), FMT_COMPILE("{}"), value);
  *end++ = ',';
  out.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
}

void append_rows(const Plan& plan, const Batch& batch, const Forecasts& forecasts,
                 std::size_t first, std::size_t last, std::string& out) {
  constexpr std::array<std::string_view, 3> kSides = {"\n", "below\n", "above\n"};
  const double* quantile = forecasts.quantiles.data() + (first * plan.model.taus.size());
  std::int64_t last_time = Batch::kNoTime;
  std::string time_text;
  for (std::size_t i = first; i < last; ++i) {
    const std::size_t row = forecasts.rows[i];
    for (const std::size_t key : plan.keys) append_text(batch.columns[key].texts[row], out);
    if (plan.time || plan.needs_time()) {
      const std::int64_t time =
          plan.time ? batch.columns[*plan.time].times[row] : batch.arrival.value_or(0);
      if (time != std::exchange(last_time, time)) time_text = format_time(time) + ',';
      out += time_text;
    }
    append_number(batch.columns[plan.y].numbers[row], out);
    for (std::size_t l = 0; l < plan.model.taus.size(); ++l) append_number(*quantile++, out);
    append_number(forecasts.means[i], out);
    out += kSides.at(static_cast<std::size_t>(forecasts.sides[i]));
  }
}

std::string header_of(const Model& model, std::string_view after_keys, std::string_view last) {
  std::string header;
  for (const std::string& column : model.by) append_text(column, header);
  header += after_keys;
  for (const double tau : model.taus) header += fmt::format("q{},", tau);
  return fmt::format("{}mean,{}\n", header, last);
}

}  // namespace

std::string forecast_header(const Plan& plan) {
  return header_of(plan.model, plan.time || plan.needs_time() ? "time,y," : "y,", "outside");
}

std::string prediction_header(const Model& model) { return header_of(model, "", "error"); }

void append_prediction(const Model& model, const v1::Prediction& prediction, std::string& out) {
  for (const std::string& column : model.by) {
    append_text(prediction.key().contains(column) ? prediction.key().at(column) : "", out);
  }
  for (const v1::PredictedQuantile& quantile : prediction.quantiles())
    append_number(quantile.value(), out);
  if (prediction.quantiles().empty()) out.append(model.taus.size(), ',');
  append_number(prediction.has_mean() ? prediction.mean() : std::nan(""), out);
  append_text(prediction.error(), out);
  out.back() = '\n';
}

void append_forecasts(const Plan& plan, const Batch& batch, const Forecasts& forecasts,
                      std::size_t threads, std::string& out) {
  constexpr std::size_t kRowsAtOnce = 256;
  const std::size_t size = forecasts.rows.size();
  std::vector<std::string> parts((size + kRowsAtOnce - 1) / kRowsAtOnce);
  parallel_for(parts.size(), threads, [&](std::size_t part) {
    std::string text;
    append_rows(plan, batch, forecasts, part * kRowsAtOnce,
                std::min(size, (part + 1) * kRowsAtOnce), text);
    parts[part] = std::move(text);
  });
  for (const std::string& part : parts) out += part;
}

}  // namespace tauline::report
