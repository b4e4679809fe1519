#include "report/prometheus.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>

// GCC takes a coroutine's own operator new and delete for a mismatched pair once one is inlined.
#pragma GCC diagnostic ignored "-Wmismatched-new-delete"

namespace tauline::report {
namespace {

std::string label(std::string_view name, const std::string& value) {
  return fmt::format("{}=\"{}\",", name,
                     absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}));
}

/// A key column keeps its name if that is a valid label and not one with another meaning.
std::vector<std::string> label_names(const v1::Snapshot& totals) {
  std::set<std::string> taken = {"tau", "term",     "side",     "window",
                                 "job", "instance", "quantile", "le"};
  std::vector<std::string> names;
  for (std::string name : totals.by()) {
    for (char& c : name) c = absl::ascii_isalnum(static_cast<unsigned char>(c)) ? c : '_';
    while (!absl::ascii_isalpha(static_cast<unsigned char>(name[0])) ||
           !taken.insert(name).second) {
      name.insert(0, "key_");
    }
    names.push_back(std::move(name));
  }
  return names;
}

/// The samples of one metric, which must stand together.
class Family {
 public:
  Family(std::string_view name, std::string_view help)
      : name_(fmt::format("tauline_{}", name)), help_(help) {}

  void add(std::string_view labels, double value) {
    if (!labels.empty()) labels.remove_suffix(1);
    fmt::format_to(std::back_inserter(samples_), FMT_COMPILE("{}{{{}}} {}\n"), name_, labels,
                   value);
  }
  void count(std::string_view labels, std::uint64_t value) {
    add(labels, static_cast<double>(value));
  }

  /// Moves the samples added so far to `out`, the first of them after the metric's description.
  void append_to(std::string& out) {
    if (samples_.size() == 0) return;
    if (!std::exchange(described_, true)) {
      out += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help_,
                         name_.ends_with("_total") ? "counter" : "gauge");
    }
    out.append(samples_.data(), samples_.size());
    samples_.clear();
  }

 private:
  std::string name_;
  std::string_view help_;
  fmt::memory_buffer samples_;
  bool described_ = false;
};

using Labels = const std::string&;

std::string with_tau(Labels labels, double tau) {
  return fmt::format(FMT_COMPILE("{}tau=\"{}\","), labels, tau);
}

void add_records(const v1::Series& series, Labels labels, Family& family) {
  family.count(labels, series.count());
}

void add_exceedances(const v1::Series& series, Labels labels, Family& family) {
  family.count(labels + R"(side="below",)", series.exceedances().below());
  family.count(labels + R"(side="above",)", series.exceedances().above());
}

void add_mean(const v1::Series& series, Labels labels, Family& family) {
  if (series.has_mean()) family.add(labels, series.mean());
}

void add_quantiles(const v1::Series& series, Labels labels, Family& family) {
  for (const v1::Quantile& quantile : series.quantiles())
    family.add(with_tau(labels, quantile.tau()), quantile.value());
}

void add_fit(const v1::Series& series, const auto& fit, Labels labels, Family& family) {
  for (int t = 0; t < fit.coefficients_size(); ++t) {
    if (!std::ranges::contains(fit.unidentified(), series.terms(t)))
      family.add(labels + label("term", series.terms(t)), fit.coefficients(t));
  }
}

void add_coefficients(const v1::Series& series, Labels labels, Family& family) {
  for (const v1::QuantileRegression& level : series.quantile_regressions())
    add_fit(series, level, with_tau(labels, level.tau()), family);
}

void add_losses(const v1::Series& series, Labels labels, Family& family) {
  for (const v1::QuantileRegression& level : series.quantile_regressions()) {
    if (level.has_forecast_loss()) family.add(with_tau(labels, level.tau()), level.forecast_loss());
  }
}

void add_coverage(const v1::Series& series, Labels labels, Family& family) {
  for (const v1::QuantileRegression& level : series.quantile_regressions()) {
    if (level.has_coverage()) family.add(with_tau(labels, level.tau()), level.coverage());
  }
}

void add_least_squares(const v1::Series& series, Labels labels, Family& family) {
  add_fit(series, series.least_squares(), labels, family);
}

struct SeriesMetric {
  std::string_view name;
  std::string_view help;
  void (*add)(const v1::Series&, Labels, Family&);
  /// Set if it is only for series with a window, or without. A window's counts start again with
  /// each window, so they are not counters.
  std::optional<bool> windowed;
};

constexpr auto kSeriesMetrics = std::to_array<SeriesMetric>({
    {"records_total", "Records of the series.", add_records, false},
    {"window_records", "Records in the window.", add_records, true},
    {"exceedances_total", "Records outside the outermost forecasts.", add_exceedances, false},
    {"window_exceedances", "Records of the window outside the outermost forecasts.",
     add_exceedances, true},
    {"mean", "The mean of y.", add_mean},
    {"sample_quantile", "The sample quantile of y.", add_quantiles},
    {"coefficient", "A coefficient of the quantile regression.", add_coefficients},
    {"forecast_loss", "The mean pinball loss of the forecasts.", add_losses},
    {"coverage_ratio", "The share of records at or below their forecast.", add_coverage},
    {"least_squares_coefficient", "A coefficient of the least-squares fit.", add_least_squares},
});

std::string labels_of(const v1::Series& series, const v1::Snapshot& totals,
                      const std::vector<std::string>& names) {
  std::string labels;
  for (std::size_t k = 0; k < names.size(); ++k)
    labels += label(names[k], series.key().at(totals.by(static_cast<int>(k))));
  if (series.has_window()) labels += label("window", series.window().closed() ? "closed" : "open");
  return labels;
}

void append_health(const Report& report, const std::vector<Gauge>& gauges, std::string& out) {
  const auto single = [&out](std::string_view name, std::string_view help, auto value) {
    Family family(name, help);
    family.add("", static_cast<double>(value));
    family.append_to(out);
  };
  single("accepted_records_total", "Records that reached a series.", report.totals.accepted());
  single("expired_keys_total", "Keys dropped for being idle.", report.totals.expired_keys());
  single("series", "Series in the snapshot.", report.series.size());
  single("snapshot_duration_seconds", "The time that solving this snapshot took.", report.seconds);
  for (const Gauge& gauge : gauges) single(gauge.name, gauge.help, gauge.value);
  Family rejected("rejected_records_total", "Records that were turned away.");
  for (std::size_t r = 0; r < kReasons; ++r) {
    const std::string reason(name_of(static_cast<Reason>(r)));
    const auto& counts = report.totals.rejected_by_reason();
    rejected.count(label("reason", reason), counts.contains(reason) ? counts.at(reason) : 0);
  }
  rejected.append_to(out);
}

void append_partitions(const v1::Snapshot& totals, std::string& out) {
  const auto each = [&](std::string_view name, std::string_view help, auto value_of) {
    Family family(name, help);
    for (const v1::Partition& partition : totals.partitions()) {
      family.add(label("partition", std::to_string(partition.number())),
                 static_cast<double>((partition.*value_of)()));
    }
    family.append_to(out);
  };
  each("partition_stale", "1 if the partition's series are missing or out of date.",
       &v1::Partition::stale);
  each("partition_pending_messages", "Messages that wait to be applied.",
       &v1::Partition::pending_messages);
  each("partition_lost_messages_total", "Messages removed before they were applied.",
       &v1::Partition::lost_messages);
  each("partition_unreadable_messages_total", "Messages that were passed over.",
       &v1::Partition::unreadable_messages);
}

}  // namespace

std::generator<std::string> to_prometheus(Report report, std::vector<Gauge> gauges) {
  const std::vector<std::string> names = label_names(report.totals);
  std::string text;
  append_health(report, gauges, text);
  append_partitions(report.totals, text);
  co_yield std::exchange(text, {});
  for (const SeriesMetric& metric : kSeriesMetrics) {
    Family family(metric.name, metric.help);
    for (const auto& series : report.series) {
      if (metric.windowed && *metric.windowed != series->has_window()) continue;
      metric.add(*series, labels_of(*series, report.totals, names), family);
      family.append_to(text);
      if (!text.empty()) co_yield std::exchange(text, {});
    }
  }
}

}  // namespace tauline::report
