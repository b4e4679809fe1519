#include "model/design.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "model/text.hpp"

namespace tauline::model {
namespace {

std::string name_of(const Plan& plan, const Layout& layout, std::size_t term,
                    std::span<const std::string_view> levels, std::size_t part) {
  std::string text;
  for (const std::size_t f : plan.terms[term]) {
    text += (text.empty() ? "" : ":") + plan.factors[f].name;
    if (layout.categories[f]) text.append("=").append(levels[f]);
    if (plan.factors[f].harmonics == 0) continue;
    text += fmt::format(".{}{}", part % 2 == 0 ? "sin" : "cos", (part / 2) + 1);
  }
  return text;
}

/// Most levels differ in length or in their last byte, which spares a call.
bool same_level(std::string_view a, std::string_view b) {
  return a.size() == b.size() && (a.empty() || a.back() == b.back()) && a == b;
}

}  // namespace

Layout::Layout(const Plan& plan, const std::vector<bool>& is_category) : categories(is_category) {
  for (const std::vector<std::size_t>& factors : plan.terms) {
    Term& term = terms.emplace_back();
    for (const std::size_t factor : factors) {
      if (!is_category[factor]) {
        term.numbers.push_back(factor);
        term.parts = std::max(term.parts, 2 * plan.factors[factor].harmonics);
        continue;
      }
      std::vector<std::size_t> rest = factors;
      std::erase(rest, factor);
      const auto found = std::ranges::find_if(plan.terms, [&rest](const auto& other) {
        return std::ranges::is_permutation(other, rest);
      });
      Category& category = term.categories.emplace_back();
      category.factor = factor;
      if (found != plan.terms.end()) category.term_without = found - plan.terms.begin();
      category.has_baseline =
          category.term_without || (rest.empty() && plan.model.regression.intercept);
    }
    term.first_column = fixed_columns;
    if (term.categories.empty()) fixed_columns += term.parts;
    has_categories = has_categories || !term.categories.empty();
  }
}

const Design::Cell* Design::cell_of(const Layout& layout, std::size_t term, auto level_of) const {
  if (cells_.empty()) return nullptr;
  const std::vector<Layout::Category>& categories = layout.terms[term].categories;
  const auto found = std::ranges::find_if(cells_[term], [&](const Cell& cell) {
    return std::ranges::equal(
        categories, cell.levels, [&](const auto& category, std::size_t level) {
          return same_level(levels_[category.factor][level], level_of(category.factor));
        });
  });
  return found == cells_[term].end() ? nullptr : &*found;
}

bool Design::find(const Layout& layout, const Records& records, Row row,
                  std::span<std::uint32_t> first_columns) const {
  for (std::size_t t = 0; t < layout.terms.size(); ++t) {
    if (layout.terms[t].categories.empty()) continue;
    const Cell* const cell =
        cell_of(layout, t, [&](std::size_t factor) { return records.factors[factor].levels[row]; });
    if (cell == nullptr) return false;
    first_columns[t] = cell->first_column;
  }
  return true;
}

void Design::add_cell(const Layout& layout, std::size_t term, const Levels& levels) {
  if (cell_of(layout, term, [&levels](std::size_t f) { return levels[f]; }) != nullptr) return;
  levels_.resize(layout.categories.size());
  cells_.resize(layout.terms.size());
  Cell cell;
  bool baseline = false;
  for (const Layout::Category& category : layout.terms[term].categories) {
    std::vector<std::string>& known = levels_[category.factor];
    const auto level = std::ranges::find(known, levels[category.factor]) - known.begin();
    if (level == std::ssize(known)) known.emplace_back(levels[category.factor]);
    cell.levels.push_back(static_cast<std::uint8_t>(level));
    baseline = baseline || (category.has_baseline && level == 0);
  }
  if (!baseline) {
    cell.first_column = static_cast<std::uint32_t>(columns(layout));
    added_columns_ += layout.terms[term].parts;
  }
  cells_[term].push_back(std::move(cell));
}

bool Design::within_limits(const Layout& layout) const {
  return columns(layout) <= kMaxPredictors && std::ranges::all_of(levels_, [](const auto& known) {
           return known.size() <= kMaxCategoryLevels;
         });
}

std::optional<std::string> Design::extend(const Plan& plan, const Layout& layout,
                                          const Records& records, Row row) {
  Levels levels(plan.factors.size());
  for (std::size_t f = 0; f < levels.size(); ++f) {
    if (!layout.categories[f]) continue;
    levels[f] = records.factors[f].levels[row];
    if (levels_.empty() || levels_[f].size() < kMaxCategoryLevels) continue;
    if (std::ranges::find(levels_[f], levels[f]) != levels_[f].end()) continue;
    return fmt::format("{} would take {} past the limit of {} levels", in_quotes(levels[f]),
                       in_quotes(plan.factors[f].column), kMaxCategoryLevels);
  }
  Design extended = *this;
  for (std::size_t t = 0; t < layout.terms.size(); ++t) {
    if (!layout.terms[t].categories.empty()) extended.add_cell(layout, t, levels);
  }
  if (!extended.within_limits(layout)) {
    return fmt::format("its levels would take the series past the limit of {} predictors",
                       kMaxPredictors);
  }
  *this = std::move(extended);
  return std::nullopt;
}

std::string Design::near_miss(const Plan& plan, const Records& records, Row row) const {
  const auto bare = [](std::string_view text) {
    return text.substr(0, text.find_last_not_of(".,;!") + 1);
  };
  for (std::size_t f = 0; f < levels_.size(); ++f) {
    if (levels_[f].empty()) continue;
    const std::string_view level = records.factors[f].levels[row];
    if (std::ranges::find(levels_[f], level) != levels_[f].end()) continue;
    for (const std::string& known : levels_[f]) {
      if (!same_ignoring_case(bare(known), bare(level))) continue;
      return fmt::format("line {}: {} and {} are spelled differently, so they are two levels of {}",
                         records.lines[row], in_quotes(known), in_quotes(level),
                         in_quotes(plan.factors[f].column));
    }
  }
  return {};
}

Design::Levels Design::levels_of(const Layout& layout, std::size_t term, const Cell& cell) const {
  Levels levels(levels_.size());
  for (std::size_t c = 0; c < cell.levels.size(); ++c) {
    const std::size_t factor = layout.terms[term].categories[c].factor;
    levels[factor] = levels_[factor][cell.levels[c]];
  }
  return levels;
}

// Adds to `column` the term's value at these levels, as a sum of this design's columns.
void Design::express(const Layout& layout, std::size_t term, Levels levels, std::size_t part,
                     double factor, ColumnMap::Column& column) const {
  const Layout::Term& shape = layout.terms[term];
  if (shape.categories.empty()) return column.parts.push_back({shape.first_column + part, factor});
  const Cell* const cell = cell_of(layout, term, [&levels](std::size_t f) { return levels[f]; });
  if (cell == nullptr) return;
  if (cell->first_column != kNone) {
    return column.parts.push_back({cell->first_column + part, factor});
  }
  // A baseline is what the other levels leave of the term without its category.
  std::size_t c = 0;
  while (!shape.categories[c].has_baseline || cell->levels[c] != 0) ++c;
  const Layout::Category& category = shape.categories[c];
  if (category.term_without) {
    express(layout, *category.term_without, levels, part, factor, column);
  } else {
    column.constant += factor;
  }
  for (const std::string& other : std::span(levels_[category.factor]).subspan(1)) {
    levels[category.factor] = other;
    express(layout, term, levels, part, -factor, column);
  }
}

ColumnMap Design::absorb(const Layout& layout, const Design& other) {
  for (std::size_t t = 0; t < other.cells_.size(); ++t) {
    for (const Cell& cell : other.cells_[t]) add_cell(layout, t, other.levels_of(layout, t, cell));
  }
  if (!within_limits(layout)) {
    throw std::invalid_argument(
        fmt::format("together the states pass the limit of {} levels or {} predictors in a series",
                    kMaxCategoryLevels, kMaxPredictors));
  }
  ColumnMap map = ColumnMap::widening(layout.fixed_columns, columns(layout));
  for (std::size_t t = 0; t < cells_.size(); ++t) {
    for (const Cell& cell : cells_[t]) {
      for (std::size_t part = 0; cell.first_column != kNone && part < layout.terms[t].parts;
           ++part) {
        other.express(layout, t, levels_of(layout, t, cell), part, 1,
                      map.columns[cell.first_column + part]);
      }
    }
  }
  return map;
}

std::vector<Design::Name> Design::names(const Plan& plan, const Layout& layout) const {
  std::vector<Name> names;
  const auto name_cell = [&](std::size_t term, const Levels& levels, std::size_t first_column) {
    for (std::size_t part = 0; part < layout.terms[term].parts; ++part) {
      names.push_back({name_of(plan, layout, term, levels, part), first_column + part});
    }
  };
  for (std::size_t t = 0; t < layout.terms.size(); ++t) {
    if (layout.terms[t].categories.empty()) name_cell(t, {}, layout.terms[t].first_column);
    if (cells_.empty()) continue;
    for (const Cell& cell : cells_[t]) {
      if (cell.first_column != kNone) name_cell(t, levels_of(layout, t, cell), cell.first_column);
    }
  }
  return names;
}

}  // namespace tauline::model
