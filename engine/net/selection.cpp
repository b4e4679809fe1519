#include "net/selection.hpp"

#include <absl/strings/numbers.h>

#include <algorithm>

#include "formats/columns.hpp"
#include "model/text.hpp"
#include "tauline/error.hpp"

namespace tauline::net {

Selection::Selection(const std::map<std::string, std::string>& query,
                     std::span<const std::string> key_columns) {
  constexpr std::string_view kKeyPrefix = "key.";
  for (const auto& [name, value] : query) {
    if (name.starts_with(kKeyPrefix)) {
      key_[key_columns[formats::require_column(key_columns, name.substr(kKeyPrefix.size()))]] =
          value;
    } else if (name == "search") {
      search_ = value;
    } else if (name != "offset" && name != "limit") {
      throw InputError(model::in_quotes(name) + " is not key.COLUMN, search, offset or limit");
    } else if (!absl::SimpleAtoi(value, name == "offset" ? &offset_ : &limit_)) {
      throw InputError(name + ": " + model::in_quotes(value) + " is not a whole number from 0 up");
    }
  }
}

bool Selection::wants(const v1::Series& series) const {
  const auto agrees = [&series](const auto& part) {
    return series.key().at(part.first) == part.second;
  };
  const auto holds_search = [this](const auto& part) {
    return part.second.find(search_) != std::string::npos;
  };
  return std::ranges::all_of(key_, agrees) &&
         (search_.empty() || std::any_of(series.key().begin(), series.key().end(),
                                         holds_search));  // NOLINT(modernize-use-ranges)
}

model::Report Selection::page_of(const model::Report& report, std::size_t& matches) const {
  model::Report page{report.totals, {}, report.seconds};
  matches = 0;
  for (const auto& series : report.series) {
    if (!wants(*series)) continue;
    if (matches >= offset_ && page.series.size() < limit_) page.series.push_back(series);
    ++matches;
  }
  return page;
}

}  // namespace tauline::net
