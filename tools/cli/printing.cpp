#include "cli/printing.hpp"

#include <unistd.h>

#include "report/snapshot.hpp"
#include "report/snapshot_printer.hpp"
#include "util/file.hpp"
#include "util/log.hpp"

namespace tauline::cli {
namespace {

void warn_unless_converged(const v1::Series& series) {
  for (const v1::QuantileRegression& level : series.quantile_regressions()) {
    if (level.converged() || level.coefficients().empty()) continue;
    log_line("the fit of q{} did not converge; its coefficients may not be optimal", level.tau());
  }
}

}  // namespace

void Printer::print(const v1::Snapshot& totals, const auto& each_series) {
  static const File out(STDOUT_FILENO, "standard output");
  std::string text = output_ == Output::kTable && !first_ ? "\n" : "";
  first_ = false;
  const report::TextWriter sink = [&text](std::string_view part) {
    text += part;
    if (text.size() > (1U << 16U)) out.write(std::exchange(text, {}));
  };
  const auto printer = output_ == Output::kJson ? report::json_printer(totals, sink)
                                                : report::table_printer(totals, sink);
  each_series([&printer](const v1::Series& series) {
    warn_unless_converged(series);
    printer->add(series);
  });
  printer->finish();
  out.write(text);
}

void Printer::print(const Moment& moment) {
  print(report::totals_of(moment.view()),
        [&moment](const auto& take) { report::solve_each(moment.view(), take); });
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
