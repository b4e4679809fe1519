#include "report/comparison_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <tuple>
#include <vector>

#include "report/comparison.hpp"
#include "report/keys.hpp"
#include "report/text_table.hpp"

namespace tauline::report {
namespace {

using Verdict = v1::LevelChange::Verdict;

/// In the order of the table.
constexpr std::array<std::pair<Verdict, std::string_view>, 7> kVerdictNames = {
    {{v1::LevelChange::HIGHER, "higher"},
     {v1::LevelChange::LOWER, "lower"},
     {v1::LevelChange::NO_CLEAR_CHANGE, "no clear change"},
     {v1::LevelChange::NO_OVERLAP, "no overlap"},
     {v1::LevelChange::TOO_FEW_RECORDS, "too few records"},
     {v1::LevelChange::ONLY_AFTER, "only after"},
     {v1::LevelChange::ONLY_BEFORE, "only before"}}};

auto find_verdict(Verdict verdict) {
  return std::ranges::find(kVerdictNames, verdict, [](const auto& entry) { return entry.first; });
}

struct ChangeEntry {
  const v1::ComparedSeries* series;
  const v1::LevelChange* level;
  bool whole_key;  ///< It stands for every level, as none was compared.
};

/// Failures, then by verdict, and clear changes by their size.
auto place_in_table(const ChangeEntry& entry) {
  const v1::LevelChange& level = *entry.level;
  const bool changed =
      level.verdict() == v1::LevelChange::HIGHER || level.verdict() == v1::LevelChange::LOWER;
  const double size = level.has_ratio() ? std::abs(std::log(level.ratio())) : HUGE_VAL;
  return std::tuple(!level.failed(), find_verdict(level.verdict()), changed ? -size : 0);
}

std::vector<ChangeEntry> sorted_changes(const v1::Comparison& comparison) {
  std::vector<ChangeEntry> entries;
  for (const v1::ComparedSeries& series : comparison.series()) {
    const bool whole_key = std::ranges::none_of(series.levels(), was_compared);
    for (const v1::LevelChange& level : series.levels()) {
      entries.push_back({&series, &level, whole_key});
      if (whole_key) break;
    }
  }
  std::ranges::stable_sort(entries, {}, place_in_table);
  return entries;
}

std::string ratio_text(double ratio) {
  return ratio >= 0.1 && ratio < 100 ? fmt::format("{:.3f}", ratio) : number(ratio, 3);
}

std::string difference_text(double value) { return (value < 0 ? "" : "+") + number(value, 3); }

Line estimate_cells(const v1::LevelChange& level) {
  if (level.has_ratio())
    return {ratio_text(level.ratio()),
            ratio_text(level.lower()) + " to " + ratio_text(level.upper())};
  if (!level.has_difference()) return {"-", "-"};
  const v1::Difference& found = level.difference();
  return {difference_text(found.value()),
          difference_text(found.lower()) + " to " + difference_text(found.upper())};
}

Line change_line(const v1::Comparison& comparison, const ChangeEntry& entry) {
  const v1::ComparedSeries& series = *entry.series;
  Line line = {std::string(find_verdict(entry.level->verdict())->second)};
  if (entry.level->failed()) line[0].insert(0, "FAILED: ");
  for (const std::string& column : comparison.by())
    line.push_back(printable_value(series.key(), column));
  line.push_back(entry.whole_key ? "all" : fmt::format("q{}", entry.level->tau()));
  line.append_range(estimate_cells(*entry.level));
  line.append_range(
      Line{std::to_string(series.before_count()), std::to_string(series.after_count())});
  if (!comparison.x().empty() && series.has_before_overlap()) {
    line.push_back(fmt::format("{:.0f}%, {:.0f}%", 100 * series.before_overlap(),
                               100 * series.after_overlap()));
  }
  return line;
}

std::string headline_of(const v1::Comparison& comparison, const std::vector<ChangeEntry>& entries) {
  std::string text = printable(comparison.y()) + ", after over before";
  if (!comparison.x().empty())
    text += " at equal " + printable(fmt::to_string(fmt::join(comparison.x(), ", ")));
  std::string_view separator = ": ";
  for (const auto& [verdict, name] : kVerdictNames) {
    const auto count = std::ranges::count(
        entries, verdict, [](const ChangeEntry& entry) { return entry.level->verdict(); });
    if (count > 0) text += fmt::format("{}{} {}", std::exchange(separator, ", "), count, name);
  }
  return text + "\n";
}

std::string notes_on(const v1::Comparison& comparison, const std::vector<ChangeEntry>& entries) {
  std::string text;
  const auto is_difference = [](const ChangeEntry& entry) { return entry.level->has_difference(); };
  if (std::ranges::any_of(entries, is_difference))
    text += "A figure with a sign is a difference: a quantile of zero or less has no ratio.\n";
  if (comparison.comparisons() > 1) {
    text += fmt::format("Verdicts allow for the {} comparisons made; each interval does not.\n",
                        comparison.comparisons());
  }
  return text.empty() ? text : "\n" + text;
}

}  // namespace

std::string comparison_table(const v1::Comparison& comparison) {
  const std::vector<ChangeEntry> entries = sorted_changes(comparison);
  Line head = {"verdict"};
  for (const std::string& column : comparison.by()) head.push_back(printable(column));
  head.emplace_back("level");
  const std::size_t left = head.size();
  head.append_range(Line{"ratio", "95% interval", "records before", "after"});
  if (!comparison.x().empty()) head.emplace_back("overlap");
  std::vector<Line> lines = {head};
  for (const ChangeEntry& entry : entries) lines.push_back(change_line(comparison, entry));
  return headline_of(comparison, entries) + "\n" + aligned(lines, left) +
         notes_on(comparison, entries);
}

}  // namespace tauline::report
