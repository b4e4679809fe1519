#include "report/selection.hpp"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <ranges>

#include "formula/columns.hpp"
#include "tauline/error.hpp"
#include "util/text.hpp"

namespace tauline::report {

Selection::Selection(const std::map<std::string, std::string>& query,
                     std::span<const std::string> key_columns) {
  constexpr std::string_view kKeyPrefix = "key.";
  for (const auto& [name, value] : query) {
    if (name.starts_with(kKeyPrefix)) {
      key_[key_columns[require_column(key_columns, name.substr(kKeyPrefix.size()))]] = value;
    } else if (name == "search") {
      search_ = KeySearch(value);
    } else if (name != "offset" && name != "limit") {
      throw InputError(in_quotes(name) + " is not key.COLUMN, search, offset or limit");
    } else if (!absl::SimpleAtoi(value, name == "offset" ? &offset_ : &limit_)) {
      throw InputError(name + ": " + in_quotes(value) + " is not a whole number from 0 up");
    }
  }
}

bool Selection::wants(const v1::Series& series) const {
  using KeyValue = google::protobuf::MapPair<std::string, std::string>;
  const auto agrees = [&series](const auto& part) {
    return series.key().at(part.first) == part.second;
  };
  return std::ranges::all_of(key_, agrees) &&
         search_.finds(series.key() | std::views::transform(&KeyValue::second));
}

Report Selection::page_of(const Report& report, std::size_t& matches) const {
  Report page{report.totals, {}, report.seconds};
  matches = 0;
  for (const auto& series : report.series) {
    if (!wants(*series)) continue;
    if (matches >= offset_ && page.series.size() < limit_) page.series.push_back(series);
    ++matches;
  }
  return page;
}

}  // namespace tauline::report
