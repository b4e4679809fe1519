#include "report/forecast_csv.hpp"

#include <fmt/format.h>

#include <array>

#include "report/csv_cells.hpp"
#include "util/durations.hpp"
#include "util/parallel.hpp"

namespace tauline::report {
namespace {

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

}  // namespace

std::string forecast_header(const Plan& plan) {
  std::string header = key_header(plan.model) + (plan.time || plan.needs_time() ? "time,y," : "y,");
  for (const double tau : plan.model.taus) header += fmt::format("q{},", tau);
  return header + "mean,outside\n";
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
