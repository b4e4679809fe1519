#include <fmt/format.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <map>
#include <vector>

#include "report/keys.hpp"
#include "report/snapshot_printer.hpp"
#include "report/text_table.hpp"
#include "util/text.hpp"

namespace tauline::report {
namespace {

using google::protobuf::util::TimeUtil;

std::string number_if(bool present, double value) { return present ? number(value) : "-"; }

std::string coefficient(const auto& fit, const std::string& term, int index) {
  if (index >= fit.coefficients_size()) return "-";
  if (std::ranges::find(fit.unidentified(), term) != fit.unidentified().end())
    return "not identified";
  std::string value = number(fit.coefficients(index));
  if (index >= fit.standard_errors_size()) return value;
  return value + " ± " + number(fit.standard_errors(index), 2);
}

std::string span_of(const v1::Window& window) {
  return fmt::format("{} to {}{}", TimeUtil::ToString(window.start()),
                     TimeUtil::ToString(window.end()), window.closed() ? "" : " (open)");
}

std::vector<Line> regression_lines(const v1::Series& series) {
  std::vector<Line> lines;
  const auto add = [&](std::string label, auto of_level, std::string of_mean) {
    Line& line = lines.emplace_back(Line{std::move(label)});
    for (int l = 0; l < series.quantile_regressions_size(); ++l) {
      line.push_back(of_level(series.quantile_regressions(l), l));
    }
    line.push_back(std::move(of_mean));
  };
  add("", [](const auto& level, int) { return fmt::format("q{}", level.tau()); }, "mean");
  add(
      "all records",
      [&](const auto&, int l) {
        return l < series.quantiles_size() ? number(series.quantiles(l).value()) : "-";
      },
      number_if(series.has_mean(), series.mean()));
  lines.emplace_back();
  for (int t = 0; t < series.terms_size(); ++t) {
    const std::string& term = series.terms(t);
    add(
        printable(term), [&](const auto& level, int) { return coefficient(level, term, t); },
        coefficient(series.least_squares(), term, t));
  }
  lines.emplace_back();
  if (series.has_exceedances()) {
    add(
        "forecast loss",
        [](const auto& level, int) {
          return number_if(level.has_forecast_loss(), level.forecast_loss());
        },
        "");
    add(
        "coverage",
        [](const auto& level, int) {
          return level.has_coverage() ? fmt::format("{:.2f}%", 100 * level.coverage()) : "-";
        },
        "");
  } else {
    add(
        "objective",
        [](const auto& level, int) { return number_if(level.has_objective(), level.objective()); },
        "");
  }
  const v1::LeastSquares& least_squares = series.least_squares();
  const auto nothing = [](const auto&, int) { return std::string(); };
  add("residual sd", nothing,
      number_if(least_squares.has_residual_sd(), least_squares.residual_sd()));
  add("R²", nothing, number_if(least_squares.has_r_squared(), least_squares.r_squared()));
  return lines;
}

std::string remarks_on(const v1::Series& series) {
  std::string text;
  if (series.has_exceedances()) {
    text += fmt::format("Outside the forecasts: {} below, {} above.\n",
                        series.exceedances().below(), series.exceedances().above());
  }
  if (series.set_aside() > 0) {
    text += fmt::format("Set aside from the quantile coefficients for a far-out predictor: {}.\n",
                        series.set_aside());
  }
  for (const v1::QuantileRegression& level : series.quantile_regressions()) {
    if (level.converged() || level.coefficients().empty()) continue;
    text += fmt::format("The fit of q{} did not converge.\n", level.tau());
  }
  return text;
}

/// A block for each series that has predictors; otherwise one table with a line for each.
std::string partition_troubles(const v1::Snapshot& totals) {
  std::string text;
  const auto list = [&](std::string_view what, auto has_it) {
    std::vector<std::uint32_t> numbers;
    for (const v1::Partition& partition : totals.partitions()) {
      if (static_cast<bool>((partition.*has_it)())) numbers.push_back(partition.number());
    }
    if (!numbers.empty()) text += fmt::format("{}: {}\n", what, fmt::join(numbers, ", "));
  };
  list("stale partitions", &v1::Partition::stale);
  list("RECORDS LOST in partitions", &v1::Partition::lost_messages);
  list("unreadable messages in partitions", &v1::Partition::unreadable_messages);
  return text;
}

class TablePrinter : public SnapshotPrinter {
 public:
  TablePrinter(v1::Snapshot totals, TextWriter write)
      : totals_(std::move(totals)), write_(std::move(write)) {}

  void add(const v1::Series& series) override {
    if (series.terms_size() == 1 && series.terms(0) == "(intercept)") return add_line(series);
    std::string title = printable(totals_.y());
    for (const std::string& column : totals_.by()) {
      title += fmt::format("   {}={}", printable(column), printable_value(series.key(), column));
    }
    if (series.has_window()) title += "   " + span_of(series.window());
    title += fmt::format("\n{} record{}", series.count(), series.count() == 1 ? "" : "s");
    if (series.has_min())
      title += fmt::format(", from {} to {}", number(series.min()), number(series.max()));
    if (series.count() == 0) return write_(title + "\n\n");
    write_(title + "\n\n" + aligned(regression_lines(series), 1) + "\n" + remarks_on(series) +
           "\n");
  }

  void finish() override {
    if (!lines_.empty()) {
      Line head;
      for (const std::string& column : totals_.by()) head.push_back(printable(column));
      if (windowed_) head.emplace_back("window");
      const std::size_t left = head.size();
      head.emplace_back("count");
      if (!levels_.empty()) head.emplace_back("min");
      head.insert(head.end(), levels_.begin(), levels_.end());
      if (!levels_.empty()) head.insert(head.end(), {"max", "mean"});
      lines_.insert(lines_.begin(), head);
      write_(aligned(lines_, left) + "\n");
    }
    std::string text =
        fmt::format("{} accepted, {} rejected", totals_.accepted(), totals_.rejected());
    const std::map reasons = std::map<std::string, std::uint64_t>(
        totals_.rejected_by_reason().begin(), totals_.rejected_by_reason().end());
    for (const auto& [reason, count] : reasons) {
      text += fmt::format("{} {} {}", reason == reasons.begin()->first ? ":" : ",", count,
                          printable(reason));
    }
    if (totals_.expired_keys() > 0)
      text += fmt::format("; {} keys expired", totals_.expired_keys());
    write_(text + "\n" + partition_troubles(totals_));
  }

 private:
  void add_line(const v1::Series& series) {
    Line& line = lines_.emplace_back();
    for (const std::string& column : totals_.by())
      line.push_back(printable_value(series.key(), column));
    windowed_ = series.has_window();
    if (windowed_) line.push_back(span_of(series.window()));
    line.push_back(std::to_string(series.count()));
    if (!series.has_min()) return;
    line.push_back(number(series.min()));
    levels_.clear();
    for (const v1::Quantile& quantile : series.quantiles()) {
      levels_.push_back(fmt::format("q{}", quantile.tau()));
      line.push_back(number(quantile.value()));
    }
    line.insert(line.end(), {number(series.max()), number(series.mean())});
  }

  v1::Snapshot totals_;
  TextWriter write_;
  std::vector<Line> lines_;
  Line levels_;
  bool windowed_ = false;
};

}  // namespace

std::unique_ptr<SnapshotPrinter> table_printer(const v1::Snapshot& totals, TextWriter write) {
  return std::make_unique<TablePrinter>(totals, std::move(write));
}

}  // namespace tauline::report
