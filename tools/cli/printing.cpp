#include "cli/printing.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include "formats/snapshot_printer.hpp"
#include "model/report.hpp"
#include "storage/file.hpp"

namespace tauline::cli {
namespace {

void warn_unless_converged(const v1::Series& series) {
  for (const v1::QuantileRegression& level : series.quantile_regressions()) {
    if (level.converged() || level.coefficients().empty()) continue;
    spdlog::warn("the fit of q{} did not converge; its coefficients may not be optimal",
                 level.tau());
  }
}

}  // namespace

void Printer::print(const v1::Snapshot& totals, const auto& each_series) {
  static const storage::File out(STDOUT_FILENO, "standard output");
  std::string text = output_ == Output::kTable && !first_ ? "\n" : "";
  first_ = false;
  const formats::Sink sink = [&text](std::string_view part) {
    text += part;
    if (text.size() > (1U << 16U)) out.write(std::exchange(text, {}));
  };
  const auto printer = output_ == Output::kJson ? formats::json_printer(totals, sink)
                                                : formats::table_printer(totals, sink);
  each_series([&printer](const v1::Series& series) {
    warn_unless_converged(series);
    printer->add(series);
  });
  printer->finish();
  out.write(text);
}

void Printer::print(const Moment& moment) {
  print(model::report_totals(moment.capture()),
        [&moment](const auto& take) { model::report_each(moment.capture(), take); });
}

void Printer::print(v1::Snapshot snapshot) {
  const auto all = std::move(*snapshot.mutable_series());
  snapshot.clear_series();
  print(snapshot, [&all](const auto& take) { std::ranges::for_each(all, take); });
}

void Printer::finish(const Engine& engine) {
  for (const Moment& moment : engine.finish()) print(moment);
}

}  // namespace tauline::cli
