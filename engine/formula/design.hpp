#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formula/frequent_items.hpp"
#include "formula/plan.hpp"
#include "formula/records.hpp"
#include "tauline/column_map.hpp"

namespace tauline {

/// How the plan's terms expand, once it is known which factors are categories.
struct Layout {
  Layout(const Plan& plan, const std::vector<bool>& is_category);

  struct Category {
    std::size_t factor;
    /// As in R, the first label is the reference and has no column, if the model has the term
    /// without this factor.
    bool has_reference = false;
    std::optional<std::size_t> term_without;  ///< Empty if that is the intercept.
  };
  struct Term {
    std::vector<std::size_t> numbers;  ///< Factors.
    std::vector<Category> categories;
    std::size_t parts = 1;
    std::size_t first_column = 0;  ///< If it has no category.
  };

  std::vector<bool> categories;  ///< By factor.
  std::vector<Term> terms;
  std::size_t fixed_columns = 0;  ///< Those of terms without a category; they come first.
  bool has_categories = false;
};

/// The predictors of one series. Columns are added as a category shows new values,
/// which the code calls labels.
///
/// A term has a cell for each combination of labels. Once there is no room for more, the rest share
/// the term's pooled cell; a combination that turns out to be frequent there still gets its own.
class Design {
 public:
  [[nodiscard]] std::size_t columns(const Layout& layout) const {
    return layout.fixed_columns + added_columns_;
  }

  /// Finds the row's cell in each term that has a category, and writes its first column, or kNone,
  /// to `first_columns`. Returns false, having changed nothing, if that needs a new cell.
  [[nodiscard]] bool find(const Layout& layout, const Records& records, Row row,
                          std::span<std::uint32_t> first_columns) const;
  /// Adds the cells that the row needs. Returns a notice for the user, or nothing.
  std::string extend(const Plan& plan, const Layout& layout, const Records& records, Row row);

  [[nodiscard]] bool pools() const { return pools_; }
  /// Call for each accepted row, if the design pools.
  void count_pooled(const Layout& layout, const Records& records, Row row);

  /// Adds the other's cells, and returns the map from its columns to these.
  ColumnMap merge(const Layout& layout, const Design& other);

  struct Name {
    std::string text;
    std::size_t column;
  };
  /// In the order of the terms.
  [[nodiscard]] std::vector<Name> names(const Plan& plan, const Layout& layout) const;

  void serialize(auto& archive) {
    archive(labels_, cells_, added_columns_);
    if (archive.version() >= 2) archive(pools_, pooled_);
  }

  static constexpr std::uint32_t kNone = ~0U;

 private:
  /// A combination of labels that a term has met.
  struct Cell {
    std::vector<std::uint8_t> labels;
    std::uint32_t first_column = kNone;
    void serialize(auto& archive) { archive(labels, first_column); }
  };
  using Labels = std::vector<std::string_view>;  // By factor.

  [[nodiscard]] const Cell* cell_of(const Layout& layout, std::size_t term, auto label_of) const;
  /// The own cell of these labels, or else the pooled one. Null if that has yet to be added.
  [[nodiscard]] const Cell* cell_for(const Layout& layout, std::size_t term, auto label_of) const;
  [[nodiscard]] bool has_room(const Layout& layout, std::size_t term, auto label_of,
                              bool frequent) const;
  [[nodiscard]] bool is_frequent(const Layout& layout, std::size_t term, auto label_of) const;
  const Cell& add_cell(const Layout& layout, std::size_t term, auto label_of);
  [[nodiscard]] std::string spelling_warning(const Plan& plan, const Records& records,
                                             Row row) const;
  [[nodiscard]] Labels labels_of(const Layout& layout, std::size_t term, const Cell& cell) const;
  void add_as_sum(const Layout& layout, std::size_t term, Labels labels, std::size_t part,
                  double factor, ColumnMap::Column& column) const;

  std::vector<std::vector<std::string>> labels_;  // By factor, in order of appearance.
  std::vector<std::vector<Cell>> cells_;          // By term.
  std::size_t added_columns_ = 0;
  bool pools_ = false;
  FrequentItems pooled_;
};

}  // namespace tauline
