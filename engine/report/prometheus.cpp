#include "report/prometheus.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <set>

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

  void append_to(std::string& out) const {
    if (samples_.size() == 0) return;
    out += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help_,
                       name_.ends_with("_total") ? "counter" : "gauge");
    out.append(samples_.data(), samples_.size());
  }

 private:
  std::string name_;
  std::string_view help_;
  fmt::memory_buffer samples_;
};

class SeriesFamilies {
 public:
  void add(const v1::Series& series, const std::string& labels) {
    // What belongs to a window starts again with each, and so is no counter.
    (series.has_window() ? window_records_ : records_).count(labels, series.count());
    Family& exceedances = series.has_window() ? window_exceedances_ : exceedances_;
    exceedances.count(labels + label("side", "below"), series.exceedances().below());
    exceedances.count(labels + label("side", "above"), series.exceedances().above());
    if (series.has_mean()) mean_.add(labels, series.mean());
    for (const v1::Quantile& quantile : series.quantiles()) {
      quantile_.add(labels + label("tau", fmt::to_string(quantile.tau())), quantile.value());
    }
    std::vector<std::string> terms;
    for (const std::string& term : series.terms()) terms.push_back(label("term", term));
    const auto add_coefficients = [&](Family& family, const std::string& of_fit, const auto& fit) {
      for (int t = 0; t < fit.coefficients_size(); ++t) {
        if (std::ranges::find(fit.unidentified(), series.terms(t)) != fit.unidentified().end())
          continue;
        family.add(of_fit + terms[static_cast<std::size_t>(t)], fit.coefficients(t));
      }
    };
    for (const v1::QuantileRegression& level : series.quantile_regressions()) {
      const std::string of_level = labels + label("tau", fmt::to_string(level.tau()));
      add_coefficients(coefficient_, of_level, level);
      if (level.has_forecast_loss()) loss_.add(of_level, level.forecast_loss());
      if (level.has_coverage()) coverage_.add(of_level, level.coverage());
    }
    add_coefficients(least_squares_, labels, series.least_squares());
  }

  void append_to(std::string& out) const {
    for (const Family* family :
         {&records_, &window_records_, &exceedances_, &window_exceedances_, &mean_, &quantile_,
          &coefficient_, &loss_, &coverage_, &least_squares_}) {
      family->append_to(out);
    }
  }

 private:
  Family records_{"records_total", "Records of the series."};
  Family window_records_{"window_records", "Records in the window."};
  Family exceedances_{"exceedances_total", "Records outside the outermost forecasts."};
  Family window_exceedances_{"window_exceedances",
                             "Records of the window outside the outermost forecasts."};
  Family mean_{"mean", "The mean of y."};
  Family quantile_{"sample_quantile", "The sample quantile of y."};
  Family coefficient_{"coefficient", "A coefficient of the quantile regression."};
  Family loss_{"forecast_loss", "The mean pinball loss of the forecasts."};
  Family coverage_{"coverage_ratio", "The share of records at or below their forecast."};
  Family least_squares_{"least_squares_coefficient", "A coefficient of the least-squares fit."};
};

void append_health(const Report& report, std::string& out) {
  const auto single = [&out](std::string_view name, std::string_view help, auto value) {
    Family family(name, help);
    family.add("", static_cast<double>(value));
    family.append_to(out);
  };
  single("accepted_records_total", "Records that reached a series.", report.totals.accepted());
  single("expired_keys_total", "Keys dropped for being idle.", report.totals.expired_keys());
  single("series", "Series in the snapshot.", report.series.size());
  single("snapshot_duration_seconds", "The time that solving this snapshot took.", report.seconds);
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

std::string to_prometheus(const Report& report) {
  const std::vector<std::string> names = label_names(report.totals);
  SeriesFamilies families;
  for (const auto& series : report.series) {
    std::string labels;
    for (std::size_t k = 0; k < names.size(); ++k) {
      labels += label(names[k], series->key().at(report.totals.by(static_cast<int>(k))));
    }
    if (series->has_window())
      labels += label("window", series->window().closed() ? "closed" : "open");
    families.add(*series, labels);
  }
  std::string text;
  append_health(report, text);
  append_partitions(report.totals, text);
  families.append_to(text);
  return text;
}

}  // namespace tauline::report
