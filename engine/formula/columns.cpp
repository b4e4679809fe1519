#include "formula/columns.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "tauline/error.hpp"
#include "util/text.hpp"

namespace tauline {

bool loosely_same(std::string_view a, std::string_view b) {
  const auto skip = [](std::string_view& text) {
    text.remove_prefix(std::min(text.find_first_not_of(" _-"), text.size()));
    return !text.empty();
  };
  const auto lower = [](char c) { return absl::ascii_tolower(static_cast<unsigned char>(c)); };
  while (skip(a) && skip(b) && lower(a[0]) == lower(b[0])) {
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  return !skip(a) && !skip(b);
}

std::vector<std::string> column_names(std::span<const Input> inputs) {
  std::vector<std::string> names;
  for (const Input& input : inputs) {
    if (std::ranges::find(names, input.name) == names.end()) names.push_back(input.name);
  }
  return names;
}

std::optional<std::size_t> find_column(std::span<const std::string> known,
                                       std::string_view wanted) {
  const bool exact = std::ranges::find(known, wanted) != known.end();
  std::optional<std::size_t> found;
  for (std::size_t c = 0; c < known.size(); ++c) {
    if (exact ? known[c] != wanted : !loosely_same(known[c], wanted)) continue;
    if (found) {
      throw InputError(fmt::format("columns {} and {} could both be {}; rename one", *found + 1,
                                   c + 1, in_quotes(wanted)));
    }
    found = c;
  }
  return found;
}

std::string list_columns(std::span<const std::string> known) {
  constexpr std::size_t kMostListed = 100;
  std::string list;
  for (const std::string& name : known.first(std::min(known.size(), kMostListed))) {
    list += (list.empty() ? "" : ", ") + in_quotes(name);
  }
  return known.size() > kMostListed ? list + ", ..." : list;
}

std::size_t require_column(std::span<const std::string> known, std::string_view wanted) {
  if (const auto found = find_column(known, wanted)) return *found;
  throw InputError(fmt::format("there is no column {}; the columns are {}", in_quotes(wanted),
                               list_columns(known)),
                   InputError::Code::kMissingColumn);
}

}  // namespace tauline
