#include "formula/design.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "util/text.hpp"

namespace tauline {
namespace {

// The label of a pooled cell. It is not UTF-8, so no record has it.
constexpr std::string_view kPooled = "\xff";
constexpr auto kPooledLabel = [](std::size_t /*factor*/) { return kPooled; };
// Pooled records that earn their labels a cell, and the labels that a category may reach that way.
constexpr std::uint64_t kFrequent = 32;
constexpr std::size_t kMostFrequentLabels = 2 * kMaxCategoryValues;

auto labels_in(const Records& records, Row row) {
  return [&records, row](std::size_t factor) { return records.factors[factor].labels[row]; };
}

std::uint64_t hash_of(const Layout& layout, std::size_t term, auto label_of) {
  std::uint64_t hash = term;
  for (const Layout::Category& category : layout.terms[term].categories)
    hash = (31 * hash) + std::hash<std::string_view>()(label_of(category.factor));
  return hash;
}

std::string name_of(const Plan& plan, const Layout& layout, std::size_t term,
                    std::span<const std::string_view> labels, std::size_t part) {
  std::string text;
  for (const std::size_t f : plan.terms[term]) {
    text += (text.empty() ? "" : ":") + plan.factors[f].name;
    if (layout.categories[f]) text.append("=").append(labels[f] == kPooled ? "(other)" : labels[f]);
    if (plan.factors[f].harmonics == 0) continue;
    text += fmt::format(".{}{}", part % 2 == 0 ? "sin" : "cos", (part / 2) + 1);
  }
  return text;
}

/// Most labels differ in length or in their last byte, which spares a call.
bool same_label(std::string_view a, std::string_view b) {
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
      category.has_reference =
          category.term_without || (rest.empty() && plan.model.regression.intercept);
    }
    term.first_column = fixed_columns;
    if (term.categories.empty()) fixed_columns += term.parts;
    has_categories = has_categories || !term.categories.empty();
  }
}

const Design::Cell* Design::cell_of(const Layout& layout, std::size_t term, auto label_of) const {
  if (cells_.empty()) return nullptr;
  const std::vector<Layout::Category>& categories = layout.terms[term].categories;
  const auto found = std::ranges::find_if(cells_[term], [&](const Cell& cell) {
    return std::ranges::equal(
        categories, cell.labels, [&](const auto& category, std::size_t label) {
          return same_label(labels_[category.factor][label], label_of(category.factor));
        });
  });
  return found == cells_[term].end() ? nullptr : &*found;
}

bool Design::has_room(const Layout& layout, std::size_t term, auto label_of, bool frequent) const {
  const auto fits = [&](const Layout::Category& category) {
    if (labels_.empty()) return true;
    const std::vector<std::string>& known = labels_[category.factor];
    return known.size() < (frequent ? kMostFrequentLabels : kMaxCategoryValues) ||
           std::ranges::contains(known, label_of(category.factor));
  };
  return columns(layout) + layout.terms[term].parts <= kMaxPredictors &&
         std::ranges::all_of(layout.terms[term].categories, fits);
}

bool Design::is_frequent(const Layout& layout, std::size_t term, auto label_of) const {
  return pools_ && pooled_.count(hash_of(layout, term, label_of)) >= kFrequent;
}

const Design::Cell* Design::cell_for(const Layout& layout, std::size_t term, auto label_of) const {
  if (const Cell* const own = cell_of(layout, term, label_of)) return own;
  if (has_room(layout, term, label_of, is_frequent(layout, term, label_of))) return nullptr;
  return cell_of(layout, term, kPooledLabel);
}

bool Design::find(const Layout& layout, const Records& records, Row row,
                  std::span<std::uint32_t> first_columns) const {
  for (std::size_t t = 0; t < layout.terms.size(); ++t) {
    if (layout.terms[t].categories.empty()) continue;
    const Cell* const cell = cell_for(layout, t, labels_in(records, row));
    if (cell == nullptr) return false;
    first_columns[t] = cell->first_column;
  }
  return true;
}

const Design::Cell& Design::add_cell(const Layout& layout, std::size_t term, auto label_of) {
  if (const Cell* const known = cell_of(layout, term, label_of)) return *known;
  labels_.resize(layout.categories.size());
  cells_.resize(layout.terms.size());
  Cell cell;
  bool reference = false;
  for (const Layout::Category& category : layout.terms[term].categories) {
    std::vector<std::string>& known = labels_[category.factor];
    const std::string_view label = label_of(category.factor);
    const auto place = std::ranges::find(known, label) - known.begin();
    if (place == std::ssize(known)) known.emplace_back(label);
    cell.labels.push_back(static_cast<std::uint8_t>(place));
    reference = reference || (category.has_reference && place == 0);
    pools_ = pools_ || label == kPooled;
  }
  if (!reference) {
    cell.first_column = static_cast<std::uint32_t>(columns(layout));
    added_columns_ += layout.terms[term].parts;
  }
  return cells_[term].emplace_back(std::move(cell));
}

std::string Design::extend(const Plan& plan, const Layout& layout, const Records& records,
                           Row row) {
  std::string notice = spelling_warning(plan, records, row);
  const auto label_of = labels_in(records, row);
  for (std::size_t t = 0; t < layout.terms.size(); ++t) {
    if (layout.terms[t].categories.empty() || cell_for(layout, t, label_of) != nullptr) continue;
    if (has_room(layout, t, label_of, is_frequent(layout, t, label_of))) {
      add_cell(layout, t, label_of);
      pooled_.erase(hash_of(layout, t, label_of));
    } else {
      add_cell(layout, t, kPooledLabel);
      notice = fmt::format("{} has many values, so the rare ones are pooled as (other)",
                           in_quotes(plan.model.x[t]));
    }
  }
  return notice;
}

void Design::count_pooled(const Layout& layout, const Records& records, Row row) {
  const auto label_of = labels_in(records, row);
  for (std::size_t t = 0; t < layout.terms.size(); ++t) {
    if (!layout.terms[t].categories.empty() && cell_of(layout, t, label_of) == nullptr)
      pooled_.add(hash_of(layout, t, label_of));
  }
}

std::string Design::spelling_warning(const Plan& plan, const Records& records, Row row) const {
  const auto bare = [](std::string_view text) {
    return folded(text.substr(0, text.find_last_not_of(".,;!") + 1));
  };
  for (std::size_t f = 0; f < labels_.size(); ++f) {
    if (labels_[f].empty()) continue;
    const std::string_view label = records.factors[f].labels[row];
    if (std::ranges::contains(labels_[f], label)) continue;
    const std::string alike = bare(label);
    for (const std::string& known : labels_[f]) {
      if (bare(known) != alike) continue;
      return fmt::format("{} and {} are spelled differently, so they are two values of {}",
                         in_quotes(known), in_quotes(label), in_quotes(plan.factors[f].column));
    }
  }
  return {};
}

Design::Labels Design::labels_of(const Layout& layout, std::size_t term, const Cell& cell) const {
  Labels labels(labels_.size());
  for (std::size_t c = 0; c < cell.labels.size(); ++c) {
    const std::size_t factor = layout.terms[term].categories[c].factor;
    labels[factor] = labels_[factor][cell.labels[c]];
  }
  return labels;
}

// Adds to `column` the term's value at these labels, as a sum of this design's columns.
void Design::add_as_sum(const Layout& layout, std::size_t term, Labels labels, std::size_t part,
                        double factor, ColumnMap::Column& column) const {
  const Layout::Term& shape = layout.terms[term];
  if (shape.categories.empty()) return column.parts.push_back({shape.first_column + part, factor});
  const Cell* const cell = cell_of(layout, term, [&labels](std::size_t f) { return labels[f]; });
  if (cell == nullptr) return;
  if (cell->first_column != kNone) {
    return column.parts.push_back({cell->first_column + part, factor});
  }
  // The column of a reference label is what the other labels leave of the term without its
  // category.
  std::size_t c = 0;
  while (!shape.categories[c].has_reference || cell->labels[c] != 0) ++c;
  const Layout::Category& category = shape.categories[c];
  if (category.term_without) {
    add_as_sum(layout, *category.term_without, labels, part, factor, column);
  } else {
    column.constant += factor;
  }
  for (const std::string& other : std::span(labels_[category.factor]).subspan(1)) {
    labels[category.factor] = other;
    add_as_sum(layout, term, labels, part, -factor, column);
  }
}

ColumnMap Design::merge(const Layout& layout, const Design& other) {
  ColumnMap map = ColumnMap::widening(layout.fixed_columns, layout.fixed_columns);
  for (std::size_t t = 0; t < other.cells_.size(); ++t) {
    for (const Cell& theirs : other.cells_[t]) {
      const Labels labels = other.labels_of(layout, t, theirs);
      const auto label_of = [&labels](std::size_t factor) { return labels[factor]; };
      const bool fits =
          cell_of(layout, t, label_of) != nullptr || has_room(layout, t, label_of, true);
      const Cell& cell = fits ? add_cell(layout, t, label_of) : add_cell(layout, t, kPooledLabel);
      map.columns.resize(columns(layout));
      for (std::size_t part = 0; cell.first_column != kNone && part < layout.terms[t].parts; ++part)
        other.add_as_sum(layout, t, labels, part, 1, map.columns[cell.first_column + part]);
    }
  }
  map.columns.resize(columns(layout));
  return map;
}

std::vector<Design::Name> Design::names(const Plan& plan, const Layout& layout) const {
  std::vector<Name> names;
  const auto name_cell = [&](std::size_t term, const Labels& labels, std::size_t first_column) {
    for (std::size_t part = 0; part < layout.terms[term].parts; ++part) {
      names.push_back({name_of(plan, layout, term, labels, part), first_column + part});
    }
  };
  for (std::size_t t = 0; t < layout.terms.size(); ++t) {
    if (layout.terms[t].categories.empty()) name_cell(t, {}, layout.terms[t].first_column);
    if (cells_.empty()) continue;
    for (const Cell& cell : cells_[t]) {
      if (cell.first_column != kNone) name_cell(t, labels_of(layout, t, cell), cell.first_column);
    }
  }
  return names;
}

}  // namespace tauline
